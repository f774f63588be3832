package policy

import (
	"cmp"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// judgement is one decision in the making.
type judgement struct {
	*Engine
	*Request
	Circumstances
	Decision
	now  time.Time
	file *robotstxt.File
}

// Decide judges a request against a file, which is nil if the site has none. The
// order is: the file itself, exempt, bans, the trap, Disallow, Crawl-delay.
func (e *Engine) Decide(now time.Time, file *robotstxt.File, r *Request, c Circumstances) Decision {
	j := judgement{Engine: e, Request: r, Circumstances: c, now: now, file: file}
	if r.Client.Class == agent.Browser {
		j.judgeBrowser()
	} else {
		j.judgeBot()
	}
	return j.Decision
}

func (j *judgement) isProtected() bool {
	return len(j.Target) <= MaxURL && robotstxt.NewURL(j.Target).AlwaysAllowed()
}

func (j *judgement) judgeBot() {
	// An impostor must pass both the group that it claims and *.
	var star *robotstxt.Group
	if j.Identity == origin.Impostor && j.file != nil {
		star = j.file.Group("*")
	}
	if j.Group = cmp.Or(j.GroupFor(j.file, j.Client), star); j.Group != nil {
		j.Verdict = Allowed
	}
	found, denied := j.findBan(), j.Identity == origin.Impostor && j.DenyImpostors
	switch {
	case found == nil && !denied:
		if j.Group != nil {
			j.applyFile(star)
		}
	case j.isProtected():
	case j.Exempt():
		j.Verdict = Exempt
	case found != nil:
		j.Verdict, j.Ban = Banned, found
	default:
		j.Verdict = Impostor
	}
}

func (j *judgement) applyFile(star *robotstxt.Group) {
	var result robotstxt.Result
	if j.TooLong = len(j.Target) > MaxURL; !j.TooLong {
		url := robotstxt.NewURL(j.Target)
		if url.AlwaysAllowed() {
			return
		}
		result = j.check(url, star)
	}
	j.Line, j.Resolved = result.Line, result.Resolved

	delay, delayLine := j.delay(star)
	switch j.Delay = delay; {
	case result.Allowed && (delay == 0 || j.Paced):
	case j.Exempt():
		j.Verdict = Exempt
	case result.Allowed:
		j.pace(delay, delayLine)
	default:
		j.Verdict = Disallowed
		j.punishDisallowed()
	}
}

func (j *judgement) check(url robotstxt.URL, star *robotstxt.Group) robotstxt.Result {
	result := j.Group.Check(url)
	switch {
	case result.Allowed && star != nil:
		if other := star.Check(url); !other.Allowed {
			return other
		}
	case !result.Allowed && j.Client.Bot != nil && j.Client.Bot.Twin != "" && j.Identity != origin.Impostor:
		// Two crawlers share the header, and either may be asking.
		if twin := j.file.Group(j.Client.Bot.Twin); twin != nil {
			if other := twin.Check(url); other.Allowed {
				return other
			}
		}
	}
	return result
}

func (j *judgement) delay(star *robotstxt.Group) (time.Duration, robotstxt.Line) {
	delay, line := j.DelayFor(j.Group, j.Client)
	if star != nil {
		if other, otherLine := j.DelayFor(star, agent.Client{}); other > delay {
			return other, otherLine
		}
	}
	return delay, line
}

func (j *judgement) pace(delay time.Duration, line robotstxt.Line) {
	key := j.clockKey()
	turn := j.Store.Take(j.now, key, store.Pace{Delay: delay, Burst: max(1, j.Pacing.Burst), MaxWait: j.Pacing.MaxWait, Slack: j.Imprecision})
	if j.Wait = turn.Wait; j.Wait > 0 {
		j.Line = line
	}
	if turn.Granted {
		j.Clock = new(key)
		return
	}
	j.Verdict = TooFast
	j.punishTooFast(key, delay)
}

func (j *judgement) clockKey() store.Key {
	key := store.Key{Host: j.Host, Name: j.Client.Key(), Catalogued: j.Client.Catalogued()}
	if j.Client.Class != agent.Crawler {
		key.Network = origin.Prefix(j.ClientIP(), 32, 128)
		return key
	}
	// Anyone can send a header; a forger must not spend the real bot's turns.
	key.Identity = j.Identity
	if j.Identity == origin.Impostor || j.Identity == origin.Unknown && j.Client.Is(agent.SearchEngine) {
		key.Network = origin.Prefix(j.ClientIP(), 24, 48)
	}
	return key
}
