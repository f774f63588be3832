package robots

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/display"
	"github.com/caddyrobots/caddy-robots/internal/lint"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

const (
	defaultRefresh = 10 * time.Second
	// Reading the file again is cheap, and sees what a time stamp can miss.
	diskRefresh = time.Second
	// The longest name of a file on common file systems.
	maxPathElement = 255
)

// files finds the robots.txt that applies to a request.
type files struct {
	*source.Loader
	inline string
	// path is the file on disk, if that is the source.
	path       string
	perRequest bool // path holds placeholders
	// initial is the file that was read at load, if one was.
	initial *source.File
}

func (h *Handler) validateSource() error {
	switch {
	case h.File != "" && h.Inline != "":
		return errors.New("expected file or inline, not both")
	case strings.Contains(h.File, "*"):
		return fmt.Errorf("bad file %q: expected the path of a robots.txt; to cover only some paths, use a named matcher", h.File)
	case h.Refresh < 0:
		return errors.New("expected a refresh above zero")
	case h.Refresh != 0 && (h.File != "" || h.Inline != ""):
		return errors.New("refresh is only for a robots.txt that the site itself serves: expected no file or inline with it")
	}
	for _, list := range h.BlockLists {
		if err := source.CheckList(list); err != nil && !strings.Contains(list, "{") {
			return err
		}
	}
	return cmp.Or(new(source.Additions).SetPresets(h.Presets), new(source.Additions).SetBlock(h.Block))
}

func (h *Handler) additions() (source.Additions, error) {
	a := source.Additions{Catalogue: h.state.catalogue, Trap: h.engine.Punishment.Trap, RobotsTag: h.XRobotsTag}
	// Any other braces are the rules' own.
	text, err := caddy.NewReplacer().ReplaceOrErr(h.Append, true, false)
	if err != nil {
		return a, fmt.Errorf("append: %w: expected a file that can be read, or a variable that is set", err)
	}
	if faulty := a.SetAppend(text); faulty != nil {
		h.logger.Warn("append has a line that is no rule; it takes the lines themselves, so for a file write append {file.<path>}", zap.String("lines", display.Some(faulty)))
	}
	return a, cmp.Or(a.SetPresets(h.Presets), a.SetBlock(h.Block))
}

func (h *Handler) newFiles() (f *files, err error) {
	f = &files{inline: h.Inline, path: caddy.NewReplacer().ReplaceKnown(h.File, "")}
	f.perRequest = strings.Contains(f.path, "{")
	settings := source.Settings{Refresh: diskRefresh, OnNew: h.logLoad, OnChange: h.checkChallenge, OnFailure: h.logFailure}
	if settings.Additions, err = h.additions(); err != nil {
		return nil, err
	}
	for _, name := range h.BlockLists {
		list, err := h.loadList(name)
		if err != nil {
			return nil, fmt.Errorf("block_list: %w", err)
		}
		settings.Lists = append(settings.Lists, list)
	}
	if h.Inline != "" {
		settings.Refresh = math.MaxInt64 // it is made again only when a list changes
	}
	if h.File == "" && h.Inline == "" {
		// A server's name can change with a reload; its addresses tell it better.
		settings.Server, settings.Refresh = fmt.Sprint(h.server.Listen), orDefault(h.Refresh, defaultRefresh)
	}
	f.Loader = h.state.files.NewLoader(settings)

	switch {
	case h.Inline != "":
		f.initial, err = f.Preload("inline", []byte(h.Inline))
	case h.File != "" && f.path == "":
		err = fmt.Errorf("%s is empty: expected the path of a robots.txt", h.File)
	case h.File != "" && !strings.Contains(h.File, "{"):
		var body []byte
		if body, err = source.ReadFile(f.path); err == nil {
			f.initial, err = f.Preload(f.path, body)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("loading robots.txt: %w", err)
	}
	return f, nil
}

func (f *files) fromSite() bool { return f.Server != "" }

// urgency is how much a request needs the file, and so how long it waits for a load.
type urgency struct{ site, disk source.Wait }

// A disk is quick, and only by waiting for it does an edit reach the first request after a quiet spell.
const briefly, fully = 20 * time.Millisecond, source.LoadTimeout

var (
	forPerson   = urgency{disk: source.Wait{Refresh: briefly}}
	forNamedBot = urgency{disk: source.Wait{First: fully, Refresh: briefly}}
	forBoundBot = urgency{source.Wait{First: fully}, source.Wait{Refresh: fully}}
	forServing  = urgency{source.Wait{Refresh: fully, ToServe: true}, source.Wait{Refresh: fully, ToServe: true}}
)

// get returns the file for a request, or nil.
func (f *files) get(v *visit, u urgency) *source.File {
	name, wait, prepare := v.Host, u.site, func() source.Load { return askSite(v.http, v.Host) }
	if f.inline != "" {
		name, wait, prepare = "inline", u.disk, func() source.Load { return readText(f.inline) }
	} else if !f.fromSite() {
		name, wait, prepare = f.path, u.disk, func() source.Load { return readDisk(name) }
	}
	if f.perRequest {
		var err error
		if name, err = expandPath(replacer(v.http), f.path, v.Host); err != nil {
			f.OnFailure(f.path, nil, err)
			return nil
		}
	}
	file, wasFresh := f.Get(v.http.Context(), v.now(), name, wait, prepare)
	if v.IfConfirmed = nil; !wasFresh {
		v.IfConfirmed = f.IfConfirmed(v.now(), name, file)
		v.time = time.Now() // a load can take seconds
	}
	return file
}

// held returns the file of a host with no request and no load, and whether it could be told.
func (f *files) held(host string) (_ *source.File, known bool) {
	if f.fromSite() {
		return f.Held(host)
	}
	return f.Held(strings.ReplaceAll(f.path, "{http.request.host}", host))
}

func readText(text string) source.Load {
	return func(context.Context) ([]byte, error) { return []byte(text), nil }
}

func readDisk(path string) source.Load {
	return func(context.Context) ([]byte, error) { return source.ReadFile(path) }
}

// expandPath fills in placeholders so that no value can lead out of its folder.
func expandPath(repl *caddy.Replacer, template, host string) (string, error) {
	return repl.ReplaceFunc(template, func(name string, value any) (any, error) {
		text := caddy.ToString(value)
		if name == "http.request.host" {
			text = host
		}
		if name == "http.vars.root" && isOwnersRoot(text, host) {
			return text, nil
		}
		if strings.Trim(text, ".") == "" || len(text) > maxPathElement || strings.ContainsAny(text, "/\\\x00") {
			return nil, fmt.Errorf("{%s} is %.64q, which is not the name of a file or folder", name, text)
		}
		return text, nil
	})
}

// isOwnersRoot allows ".." only at the start of a root, where no host's name can have put it.
func isOwnersRoot(root, host string) bool {
	elements := strings.Split(filepath.ToSlash(root), "/")
	for host != "" && len(elements) > 1 && elements[0] == ".." {
		elements = elements[1:]
	}
	return root != "" && !slices.Contains(elements, "..")
}

func (h *Handler) logLoad(name string, file *source.File) {
	const mostLogged = 20
	findings := lint.Check(syntax.Decode(file.Body), h.catalogue, lint.Options{RobotsTag: h.XRobotsTag, BlockSignals: slices.Contains(h.Block, "signals"), Origins: file.Origins}).Findings
	h.logger.Info("loaded robots.txt", zap.String("source", name), zap.Int("bytes", len(file.Body)), zap.Int("findings", len(findings)))
	if names := file.LeftOut; names != nil {
		h.logger.Info("left these names of a block list out: each is *, a browser's word, a search engine or git, or has a group in the file",
			zap.String("source", name), zap.Strings("names", names[:min(len(names), 100)]), zap.Int("count", len(names)))
	}
	for _, finding := range lint.MostSerious(findings, mostLogged) {
		level, addedBy := zap.InfoLevel, zap.Skip()
		if finding.AddedBy != "" {
			addedBy = zap.String("added_by", finding.AddedBy)
		}
		if finding.Serious {
			level = zap.WarnLevel
		}
		h.logger.Log(level, "a line of robots.txt may not do what was meant", zap.String("source", name), zap.Int("line", finding.Line), addedBy,
			zap.String("kind", finding.Kind), zap.String("effect", finding.Effect), zap.String("fix", finding.Fix))
	}
}

// checkChallenge warns of a file with which the challenge guards every page, or none.
func (h *Handler) checkChallenge(name string, file *source.File) {
	offLimits := func(target string) bool {
		_, forbidden := policy.OffLimits(file.Rules, target)
		return forbidden
	}
	switch {
	case h.Challenge == nil:
	case offLimits("/") && offLimits("/any-page"):
		h.logger.Warn("the * group forbids the whole site, so every page is challenged", zap.String("source", name))
	case !file.Summary.StarForbidsMoreThan(h.engine.Punishment.Trap):
		h.logger.Warn("the * group forbids nothing, so no page is challenged; add a Disallow for the costly pages", zap.String("source", name))
	}
}

func (h *Handler) logFailure(name string, inForce *source.File, err error) {
	level, message := zap.WarnLevel, "cannot load robots.txt; no rules are enforced"
	switch missing := errors.Is(err, source.ErrMissing); {
	case missing && inForce != nil:
		level, message = zap.InfoLevel, "the site has no robots.txt; only the configuration's lines are enforced"
	case missing:
		message = "the site has no robots.txt; no rules are enforced"
	case inForce != nil:
		message = "cannot load robots.txt; the last good copy holds"
	case errors.Is(err, source.ErrBusy):
		message = "robots.txt was not fetched; the request passes unjudged"
	}
	if entry := h.logger.Check(level, message); entry != nil {
		entry.Write(zap.String("source", name), zap.Error(err))
	}
}
