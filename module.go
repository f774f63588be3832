// Package robots is a Caddy module that enforces a site's own robots.txt. It
// serves the file, recognises bots, refuses what Disallow forbids and throttles
// to Crawl-delay. People are never bound by the file.
package robots

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/policy"
)

func init() {
	caddy.RegisterModule(Handler{})
}

// Handler serves a site's robots.txt and enforces it on bots. With no options
// it takes the file from the site itself.
//
// It is not access control: any client can claim to be a browser.
//
// It sets these placeholders:
//
// Placeholder | Description
// ------------|------------
// `{http.robots.verdict}` | `allowed`, `unbound`, `exempt`, `disallowed` or `too_fast`
// `{http.robots.class}` | `browser`, `crawler`, `fetcher` or `tool`
// `{http.robots.bot}` | The bot's name
// `{http.robots.rule}` | The line of the file that decided
// `{http.robots.identity}` | `unknown`
// `{http.robots.off_limits}` | Whether the `*` group forbids this URL, whoever asks
type Handler struct {
	// The path of the robots.txt to serve and enforce. It may hold
	// placeholders, as in `/srv/{http.request.host}/robots.txt`. An edit takes
	// effect within 2s. Default: the site's own /robots.txt.
	File string `json:"file,omitempty"`

	// The text of the robots.txt, in place of a file.
	Inline string `json:"inline,omitempty"`

	// Lines added to the end of the file, served and enforced with it.
	Append string `json:"append,omitempty"`

	// How old the copy of the site's own /robots.txt may be before the site
	// is asked again. Not for `file` or `inline`. Default: 10s.
	Refresh caddy.Duration `json:"refresh,omitempty"`

	// `enforce`, or `monitor` to judge every request but let all pass.
	// Default: `enforce`.
	Mode string `json:"mode,omitempty"`

	// Who besides crawlers is bound by the `*` group: `fetchers`, `tools`.
	// Default: neither; they are bound only by a group that names them.
	ApplyTo []string `json:"apply_to,omitempty"`

	// Names to add to the catalogue or to class differently, each with
	// `crawler`, `fetcher` or `tool`. They are also found in a header that
	// looks like a browser's.
	Bots map[string]string `json:"bots,omitempty"`

	// A request that matches any of these sets is never refused.
	ExemptRaw caddyhttp.RawMatcherSets `json:"exempt,omitempty" caddy:"namespace=http.matchers"`

	// What to do with a request that the file forbids. Default: deny with 403.
	OnDisallow *Action `json:"on_disallow,omitempty"`

	// How Crawl-delay is enforced. Default: an early request gets 429.
	CrawlDelay *CrawlDelay `json:"crawl_delay,omitempty"`

	// Turn the file's Noindex, Nofollow and Noarchive lines, which search
	// engines do not read there, into the X-Robots-Tag header, which they do.
	XRobotsTag bool `json:"x_robots_tag,omitempty"`

	exempt     caddyhttp.MatcherSets
	recognizer *agent.Recognizer
	engine     *policy.Engine
	files      *files
	state      *state
	logger     *zap.Logger
	advice     *zap.Logger
	// Closed by a reload or a shutdown, to free held requests.
	stopping <-chan struct{}
	stop     context.CancelFunc
}

// CrawlDelay configures the enforcement of Crawl-delay.
type CrawlDelay struct {
	// `reject` answers an early request with 429 and Retry-After. `wait`
	// holds it until its turn. `off` ignores Crawl-delay. Default: `reject`.
	Mode string `json:"mode,omitempty"`

	// The longest that `wait` holds a request; one whose turn is further off
	// is rejected. Default: 10s.
	MaxWait caddy.Duration `json:"max_wait,omitempty"`

	// How many requests a rested bot may make at once. Default: 1.
	Burst int `json:"burst,omitempty"`

	// Apply the `*` group's delay also to the search engines that say they
	// ignore it (Google, Yandex, Apple). Days of 429s take a site out of their
	// index. Default: they are paced only by a group that names them.
	IncludeSearchEngines bool `json:"include_search_engines,omitempty"`
}

const (
	modeEnforce = "enforce"
	modeMonitor = "monitor"

	delayReject = "reject"
	delayWait   = "wait"
	delayOff    = "off"

	defaultMaxWait = 10 * time.Second
	maxBurst       = 100_000
)

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.handlers.robots",
		New: func() caddy.Module { return new(Handler) },
	}
}

// Provision sets up the handler.
func (h *Handler) Provision(ctx caddy.Context) error {
	// Caddy validates after provisioning, too late for what is loaded here.
	if err := h.Validate(); err != nil {
		return err
	}
	app, err := loadApp(ctx)
	if err != nil {
		return err
	}
	h.state, h.logger, h.advice = app.state, app.logger, app.advice

	if h.ExemptRaw != nil {
		matchers, err := ctx.LoadModule(h, "ExemptRaw")
		if err != nil {
			return fmt.Errorf("loading exempt matchers: %w", err)
		}
		if err := h.exempt.FromInterface(matchers); err != nil {
			return fmt.Errorf("loading exempt matchers: %w", err)
		}
	}
	if h.recognizer, err = agent.NewRecognizer(h.Bots); err != nil {
		return fmt.Errorf("bots: %w", err)
	}
	if h.engine, err = h.newEngine(); err != nil {
		return err
	}
	if h.files, err = h.newFiles(); err != nil {
		return err
	}

	stopping, stop := context.WithCancel(context.Background())
	h.stopping, h.stop = stopping.Done(), stop
	// A shutdown waits for requests before it cleans modules up.
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		server.RegisterOnShutdown(stop)
	}
	return nil
}

func (h *Handler) newEngine() (*policy.Engine, error) {
	applyTo, err := policy.ParseApplyTo(h.ApplyTo)
	if err != nil {
		return nil, fmt.Errorf("apply_to: %w", err)
	}
	engine := &policy.Engine{Store: h.state.enforced, ApplyTo: applyTo, Pacing: h.CrawlDelay.pacing()}
	if h.monitors() {
		engine.Store = h.state.monitored
	}
	return engine, nil
}

func (h *Handler) monitors() bool { return h.Mode == modeMonitor }

// Validate checks the options that need nothing loaded.
func (h *Handler) Validate() error {
	if h.Mode != "" {
		if err := oneOf("mode", h.Mode, modeEnforce, modeMonitor); err != nil {
			return err
		}
	}
	for _, set := range h.ExemptRaw {
		if len(set) == 0 {
			return errEmptyExempt
		}
	}
	return errors.Join(h.validateSource(), h.OnDisallow.validate(), h.CrawlDelay.validate())
}

var errEmptyExempt = errors.New("exempt: expected at least one matcher, such as client_ip 192.0.2.0/24")

// Cleanup frees the requests that are still held.
func (h *Handler) Cleanup() error {
	if h.stop != nil {
		h.stop()
	}
	return nil
}

func (c *CrawlDelay) validate() error {
	switch {
	case c == nil:
		return nil
	case c.Burst < 0 || c.Burst > maxBurst:
		return fmt.Errorf("crawl_delay: bad burst %d: expected 1 to %d", c.Burst, maxBurst)
	case c.MaxWait < 0:
		return errors.New("crawl_delay: expected a max_wait above zero")
	case c.MaxWait != 0 && c.Mode != delayWait:
		return errors.New("crawl_delay: max_wait is only for the mode wait")
	case c.Mode == delayOff && (c.Burst != 0 || c.IncludeSearchEngines):
		return errors.New("crawl_delay: expected no options with off")
	case c.Mode == "":
		return nil
	}
	return oneOf("crawl_delay mode", c.Mode, delayReject, delayWait, delayOff)
}

func (c *CrawlDelay) pacing() policy.Pacing {
	if c == nil {
		return policy.Pacing{}
	}
	pacing := policy.Pacing{Burst: c.Burst, Off: c.Mode == delayOff, IncludeSearchEngines: c.IncludeSearchEngines}
	if c.Mode == delayWait {
		pacing.MaxWait = orDefault(c.MaxWait, defaultMaxWait)
	}
	return pacing
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddy.Validator             = (*Handler)(nil)
	_ caddy.CleanerUpper          = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
