package verify

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/caddyrobots/caddy-robots/internal/lru"
	"github.com/caddyrobots/caddy-robots/internal/origin"
)

const (
	lookupsAtOnce  = 32
	lookupsASecond = 100
	// Whoever owns an address chooses its names, and how many.
	mostNames   = 4
	mostAnswers = 25_000
)

// How long each answer is believed.
var answerLife = [...]time.Duration{origin.Unknown: time.Minute, origin.Verified: 24 * time.Hour, origin.Impostor: time.Hour}

// reverseDNS does forward-confirmed reverse look-ups.
type reverseDNS struct {
	resolvers []*net.Resolver
	tasks     *tasks
	slots     *semaphore.Weighted
	rate      *rate.Limiter
	// Apart, so that a flood of false claims cannot push out the true ones.
	proven, others *lru.Table[claim, answer]
	timeout        time.Duration
}

// claim is that an address belongs to one of some domains, separated by spaces.
type claim struct {
	ip      netip.Addr
	domains string
}

type answer struct {
	expires  time.Time
	identity origin.Identity
}

func newReverseDNS(addresses []string, tasks *tasks) *reverseDNS {
	d := &reverseDNS{
		tasks: tasks, slots: semaphore.NewWeighted(lookupsAtOnce), rate: rate.NewLimiter(lookupsASecond, lookupsASecond),
		proven: lru.New[claim, answer](mostAnswers), others: lru.New[claim, answer](mostAnswers), timeout: 5 * time.Second,
	}
	// Go's own resolver tells "no such name" from a failure; the C library's may not.
	for _, address := range addresses {
		dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		d.resolvers = append(d.resolvers, &net.Resolver{PreferGo: true, StrictErrors: true, Dial: dial})
	}
	if d.resolvers == nil {
		d.resolvers = []*net.Resolver{{PreferGo: true, StrictErrors: true}}
	}
	return d
}

type domainCheck struct {
	*reverseDNS
	domains string
}

func (d *domainCheck) identify(now time.Time, ip netip.Addr) (identity origin.Identity) {
	c := claim{ip, d.domains}
	if known, _ := d.proven.Get(c); now.Before(known.expires) {
		return origin.Verified
	}
	admitted := false
	d.others.Update(c, func(known answer) (answer, bool) {
		if now.Before(known.expires) {
			identity = known.identity
			return known, false
		}
		admitted = d.admit(now)
		return answer{expires: now.Add(answerLife[origin.Unknown])}, admitted
	})
	if admitted {
		d.tasks.start(func(ctx context.Context) error { return d.lookUp(ctx, now, c) })
	}
	return identity
}

func (d *reverseDNS) admit(now time.Time) bool {
	if !d.slots.TryAcquire(1) {
		return false
	}
	allowed := d.rate.AllowN(now, 1)
	if !allowed {
		d.slots.Release(1)
	}
	return allowed
}

func (d *reverseDNS) lookUp(ctx context.Context, now time.Time, c claim) (err error) {
	defer d.slots.Release(1)
	for _, resolver := range d.resolvers {
		var identity origin.Identity
		if identity, err = d.confirm(ctx, resolver, c); err != nil {
			continue
		}
		table := d.others
		if identity == origin.Verified {
			table = d.proven
		}
		table.Put(c, answer{now.Add(answerLife[identity]), identity})
		return nil
	}
	return fmt.Errorf("reverse DNS of %s: %w", c.ip, err)
}

// confirm asks for the address's names, and then whether a name in the domains leads back to it.
func (d *reverseDNS) confirm(ctx context.Context, resolver *net.Resolver, c claim) (origin.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	names, err := resolver.LookupAddr(ctx, c.ip.String())
	failure := unlessNotFound(err)

	family := "ip6"
	if c.ip.Is4() {
		family = "ip4"
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !c.covers(name) })
	for _, name := range names[:min(len(names), mostNames)] {
		// The final dot keeps the system's search domains out of it.
		addresses, err := resolver.LookupNetIP(ctx, family, strings.TrimSuffix(name, ".")+".")
		if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap() == c.ip }) {
			return origin.Verified, nil
		}
		failure = errors.Join(failure, unlessNotFound(err))
	}
	if failure != nil {
		return origin.Unknown, failure
	}
	return origin.Impostor, nil
}

func (c claim) covers(name string) bool {
	name = "." + strings.ToLower(strings.TrimSuffix(name, "."))
	return slices.ContainsFunc(strings.Fields(c.domains), func(domain string) bool { return strings.HasSuffix(name, "."+domain) })
}

// unlessNotFound drops the one error that is an answer: there is no such name.
func unlessNotFound(err error) error {
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		return nil
	}
	return err
}
