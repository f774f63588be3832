package policy

import (
	"cmp"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// judgement is one decision in the making.
type judgement struct {
	*Engine
	*Request
	RequestFacts
	Decision
	now  time.Time
	file *robotstxt.File
	// delayLine is the line that sets Delay.
	delayLine robotstxt.Line
}

// Decide judges a request against a file, which is nil if the site has none. The
// order is: the file itself, exempt, bans, the trap, Disallow, Crawl-delay, the challenge.
func (e *Engine) Decide(now time.Time, file *robotstxt.File, r *Request, facts RequestFacts) Decision {
	j := judgement{Engine: e, Request: r, RequestFacts: facts, now: now, file: file}
	if r.Client.Class == agent.Browser {
		j.judgeBrowser()
	} else {
		j.Identity = j.verify()
		j.judgeBot()
	}
	if j.Line.Number != 0 && r.Origins != nil {
		j.Line.Number, j.AddedBy = r.Origins.Of(j.Line.Number)
	}
	if j.Verdict.Refuses() && j.Action.Kind != ShowPage {
		j.Action = j.action()
	}
	return j.Decision
}

// OffLimits reports whether * forbids a URL, whoever asks, and by which line. One that is too long or too costly to check is, by no line.
func OffLimits(file *robotstxt.File, target string) (robotstxt.Line, bool) {
	if file == nil || file.Group("*") == nil {
		return robotstxt.Line{}, false
	}
	if len(target) > MaxURL {
		return robotstxt.Line{}, true
	}
	result, _ := file.Group("*").TryCheck(robotstxt.NewURL(target)) // giving up allows nothing
	return result.Line, !result.Allowed
}

// verify checks the client's name against its address.
func (j *judgement) verify() origin.Identity {
	if j.Verifier == nil || !j.Client.Catalogued() || !j.Verifier.Knows(j.Client.Key()) || j.Address().Doubtful {
		return origin.Unknown
	}
	identity := j.Verifier.Identify(j.now, j.Client.Key(), j.ClientIP())
	// People run fetchers and tools on their own machines, under the same name.
	if identity == origin.Impostor && j.Client.Class != agent.Crawler {
		return origin.Unknown
	}
	return identity
}

// hasPrivilege reports whether the client has a trait that spares it something. An impostor has none.
func (j *judgement) hasPrivilege(trait agent.Trait) bool {
	return j.Client.Is(trait) && j.Identity != origin.Impostor
}

// isProtected reports whether the URL is one that is never refused.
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
		j.Delay, j.delayLine = j.delay(star)
	}
	found, denied := j.findBan(), j.Identity == origin.Impostor && j.DenyImpostors
	switch {
	case found == nil && !denied:
		if j.Group != nil {
			j.applyFile(star)
		} else {
			j.judgeProgram()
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

// applyFile enforces Disallow and Crawl-delay. Star is the * group for an impostor, and else nil.
func (j *judgement) applyFile(star *robotstxt.Group) {
	var result robotstxt.Result
	if j.TooLong = len(j.Target) > MaxURL; !j.TooLong {
		url := robotstxt.NewURL(j.Target)
		if url.AlwaysAllowed() {
			return
		}
		var ok bool
		result, ok = j.check(url, star)
		j.TooLong = !ok
	}
	j.Line, j.Resolved = result.Line, result.Resolved

	switch {
	case result.Allowed && (j.Delay == 0 || j.Paced):
	case j.Exempt():
		j.Verdict = Exempt
	case result.Allowed:
		j.takeTurn(j.Delay, j.delayLine)
	default:
		j.Verdict = Disallowed
		j.punishDisallowed()
	}
}

// check returns false, and the zero result, if a group that has a say takes too much work.
func (j *judgement) check(url robotstxt.URL, star *robotstxt.Group) (robotstxt.Result, bool) {
	result, ok := j.Group.TryCheck(url)
	switch {
	case !ok:
	case result.Allowed && star != nil:
		if other, ok := star.TryCheck(url); !ok || !other.Allowed {
			return other, ok
		}
	case !result.Allowed && j.Client.Bot != nil && j.Client.Bot.Twin != "" && j.Identity != origin.Impostor:
		// Two crawlers share the header, and either may be asking.
		if twin := j.file.Group(j.Client.Bot.Twin); twin != nil {
			if other, ok := twin.TryCheck(url); !ok || other.Allowed {
				return other, ok
			}
		}
	}
	return result, ok
}
