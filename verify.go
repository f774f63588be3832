package robots

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/verify"
)

// Verify configures the checking of a bot's name against its operator's
// published address ranges and reverse DNS. No request waits for a look-up.
type Verify struct {
	// The DNS servers to ask, in order, each an IP address with an optional
	// port. Default: the system's.
	Resolvers []string `json:"resolvers,omitempty"`

	// For a bot's name, the URLs, files and CIDR ranges that together hold its
	// addresses. They replace the methods that are built in for that bot.
	Ranges map[string][]string `json:"ranges,omitempty"`

	// `demote` treats a false claimant as a crawler with no privileges. `deny`
	// refuses it everything, as `on_disallow` says. Default: `demote`.
	Impostors string `json:"impostors,omitempty"`
}

const (
	impostorsDemote = "demote"
	impostorsDeny   = "deny"
)

func (c *Verify) parse(d *caddyfile.Dispenser) error {
	resolvers := option{name: "resolvers", usage: "<address>...", min: 1, max: unlimited, repeats: true, parse: func(args []string) error {
		c.Resolvers = append(c.Resolvers, args...)
		return nil
	}}
	ranges := option{name: "ranges", usage: "<bot> <url|file|cidr>...", min: 2, max: unlimited, repeats: true, parse: func(args []string) error {
		if c.Ranges == nil {
			c.Ranges = map[string][]string{}
		}
		c.Ranges[args[0]] = append(c.Ranges[args[0]], args[1:]...)
		return nil
	}}
	return parseBlock(d,
		checked(resolvers, c.validate),
		checked(ranges, c.validate),
		choiceOption("impostors", &c.Impostors, impostorsDemote, impostorsDeny),
	)
}

func (c *Verify) validate() error {
	if c == nil {
		return nil
	}
	for bot, sources := range c.Ranges {
		if len(sources) == 0 {
			return fmt.Errorf("ranges of %s: expected at least one URL, file or range", bot)
		}
		for _, source := range sources {
			if err := verify.CheckSource(source); err != nil {
				return err
			}
		}
	}
	_, err := c.resolvers()
	return errors.Join(err, oneOf("impostors", cmp.Or(c.Impostors, impostorsDemote), impostorsDemote, impostorsDeny))
}

func (c *Verify) resolvers() (addresses []string, _ error) {
	for _, text := range c.Resolvers {
		address, err := netip.ParseAddrPort(text)
		if ip, ipErr := netip.ParseAddr(strings.Trim(text, "[]")); ipErr == nil {
			address, err = netip.AddrPortFrom(ip, 53), nil
		}
		if err != nil {
			return nil, fmt.Errorf("bad resolver %q: expected an IP address, such as 192.0.2.53 or 192.0.2.53:5353", text)
		}
		addresses = append(addresses, address.String())
	}
	return addresses, nil
}

// methods returns the built-in methods, with the owner's in their place.
func (h *Handler) methods() (map[string]verify.Method, error) {
	own := map[string]verify.Method{}
	for name, sources := range h.Verify.Ranges {
		isIt := func(added string) bool { return strings.EqualFold(added, name) }
		if h.state.catalogue.Lookup(name) == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(h.Bots)), isIt) {
			return nil, fmt.Errorf("ranges of unknown bot %q: expected a catalogued name, or one added with the option bot", name)
		}
		key := h.state.catalogue.KeyOf(name)
		method := own[key]
		for _, source := range sources {
			method.Ranges = append(method.Ranges, caddy.NewReplacer().ReplaceKnown(source, ""))
		}
		own[key] = method
	}
	methods := verify.Published()
	maps.Copy(methods, own)
	return methods, nil
}

// verifier is shared by the handlers with the same settings, also across reloads, so that each look-up is made once.
type verifier struct {
	*verify.Verifier
	key string
}

func (h *Handler) loadVerifier() (*verifier, error) {
	methods, err := h.methods()
	if err != nil {
		return nil, err
	}
	resolvers, _ := h.Verify.resolvers() // validated
	key := fmt.Sprintf("verify %s %s", resolvers, caddyconfig.JSON(methods, nil))
	value, _, err := shared.LoadOrNew(key, func() (caddy.Destructor, error) {
		v, err := verify.New(methods, resolvers, h.state.logUnverified)
		return &verifier{v, key}, err
	})
	if err != nil {
		return nil, err
	}
	return value.(*verifier), nil
}

func (s *state) logUnverified(err error) {
	s.logger().Warn("a look-up to verify a bot failed; what was known before holds", zap.Error(err))
}

// Destruct implements [caddy.Destructor].
func (v *verifier) Destruct() error {
	v.Close()
	return nil
}

func (v *visit) verifyClaim(now time.Time) origin.Identity {
	verifier, client := v.handler.verifier, v.request.Client
	if verifier == nil || !client.Catalogued() || !verifier.Knows(client.Key()) || v.Address().Doubtful {
		return origin.Unknown
	}
	identity := verifier.Identify(now, client.Key(), v.ClientIP())
	// People run fetchers and tools on their own machines, under the same name.
	if identity == origin.Impostor && client.Class != agent.Crawler {
		return origin.Unknown
	}
	return identity
}
