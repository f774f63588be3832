package robots

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/source"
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
	inline    *source.File
	cache     *source.Cache
	catalogue *agent.Catalogue
	logger    *zap.Logger
	// path is the file on disk, or empty if the site itself is asked.
	path string
	// id tells this handler's rules from another's for the same host.
	id policy.HandlerID
	// initial is the fingerprint of the file that was read at load, if one was.
	initial    uint64
	robotsTag  bool
	perRequest bool // path holds placeholders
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
	return nil
}

func (h *Handler) newFiles(id policy.HandlerID) (*files, error) {
	f := &files{id: id, catalogue: h.state.catalogue, logger: h.logger, robotsTag: h.XRobotsTag, path: caddy.NewReplacer().ReplaceKnown(h.File, "")}
	f.perRequest = strings.Contains(f.path, "{")
	compiler := source.NewCompiler(source.Additions{Append: h.Append, Trap: h.engine.Punishment.Trap, RobotsTag: h.XRobotsTag}, f.logLoad)
	f.cache = &source.Cache{Compiler: compiler, Report: f.logFailure, Refresh: diskRefresh, Failures: &h.state.loadFailures}

	var first *source.File
	var err error
	switch {
	case h.Inline != "":
		first, err = compiler.Compile("inline", []byte(h.Inline))
		f.inline = first
	case h.File == "":
		f.cache.Refresh, f.cache.Limits = orDefault(h.Refresh, defaultRefresh), &h.state.fetches
	case f.path == "":
		err = fmt.Errorf("%s is empty: expected the path of a robots.txt", h.File)
	case !strings.Contains(h.File, "{"):
		var body []byte
		if body, err = source.ReadFile(f.path); err == nil {
			first, err = f.cache.Preload(f.path, body)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("loading robots.txt: %w", err)
	}
	if first != nil {
		f.initial = first.Fingerprint
	}
	return f, nil
}

func (f *files) fromSite() bool { return f.inline == nil && f.path == "" }

// get returns the file for a request to a canonical host, or nil, and whether it was at hand.
func (f *files) get(r *http.Request, now time.Time, host string, patience source.Patience) (_ *source.File, atOnce bool) {
	switch {
	case f.inline != nil:
		return f.inline, true
	case f.fromSite():
		return f.cache.Get(r.Context(), now, host, patience, func() source.Load { return askSite(r, host) })
	}
	path := f.path
	if f.perRequest {
		var err error
		if path, err = expandPath(replacer(r), path, host); err != nil {
			f.logFailure(f.path, nil, err)
			return nil, true
		}
	}
	// A disk is quick, and only so does an edit reach the first request after a quiet spell.
	if patience == source.Never {
		patience = source.ForAMoment
	} else {
		patience = source.ForRefresh
	}
	return f.cache.Get(r.Context(), now, path, patience, func() source.Load { return readDisk(path) })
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
