package robots

import (
	"errors"
	"fmt"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyrobots/caddy-robots/internal/policy"
)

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
	delayReject = "reject"
	delayWait   = "wait"
	delayOff    = "off"

	defaultMaxWait = 10 * time.Second
	maxBurst       = 100_000
)

func (c *CrawlDelay) parse(d *caddyfile.Dispenser, args []string) error {
	if len(args) > 0 {
		c.Mode = args[0]
	}
	if len(args) > 1 {
		if c.Mode != delayWait {
			return errors.New("wrong arguments: expected crawl_delay [reject|wait [<max>]|off]")
		}
		if err := parseDuration("longest wait", args[1], &c.MaxWait); err != nil {
			return err
		}
	}
	if err := parseBlock(d,
		countOption("burst", &c.Burst, maxBurst),
		flagOption("include_search_engines", &c.IncludeSearchEngines),
	); err != nil {
		return err
	}
	return c.validate()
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
