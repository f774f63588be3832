package policy

import (
	"net/http"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/challenge"
	"github.com/caddyrobots/caddy-robots/internal/origin"
	"github.com/caddyrobots/caddy-robots/internal/store"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
	"github.com/caddyrobots/caddy-robots/robotstxt"
)

// Decision is a verdict with its reasons.
type Decision struct {
	// Group is the group that binds the client, if any.
	Group *robotstxt.Group
	// Line is the line that decided, if any, by its number in the owner's file. AddedBy names the option if one added it.
	Line    robotstxt.Line
	AddedBy string
	// Clock is the clock that gave the request a turn, if any did.
	Clock *store.Key
	// Ban is the ban that refuses the request, if one does.
	Ban *ban.Ban
	// Wait is the time until the client's turn. An allowed request must be held for that long.
	Wait time.Duration
	// Delay is the one that is enforced on the client, if any is.
	Delay time.Duration
	// Action is how a refusal is answered.
	Action Action
	// Redirect is where a browser goes after its form, and Cookie is the pass that it has earned, if any.
	Redirect string
	Cookie   *http.Cookie
	// budget is what a program pays from if it gets a page; refusable is set if it would be refused without.
	budget    *challenge.Bucket
	refusable bool
	// Page is the kind of page with the form, if that is the action.
	Page challenge.Flags
	// Admit is set if the challenge has let the request by. A form with no Redirect then stands for a GET of its page.
	Admit bool
	// StrayForm is set for a form that this engine has no use for, as after the option is removed.
	StrayForm bool
	// OverBudget is set for a program that has had its off-limits pages.
	OverBudget bool
	Outcome    Outcome
	Verdict    Verdict
	Identity   origin.Identity
	// Resolved is set for a URL that is forbidden only as a file server resolves it.
	Resolved bool
	// TooLong is set for a URL that is refused because it is too long, or too costly, to check.
	TooLong bool
}

// Rule returns the start of the line that decided, or that earned the ban.
func (d *Decision) Rule() string {
	if d.Ban != nil {
		return d.Ban.Rule
	}
	return syntax.Clip(d.Line.Text)
}

// Explain returns the text of a refusal. Nothing in it comes from the client.
func (d *Decision) Explain() []byte {
	text := make([]byte, 0, 128)
	switch {
	case d.TooLong:
		return append(text, "This URL is too long to be checked against robots.txt.\n"...)
	case d.Verdict == Impostor:
		return append(text, "This address does not belong to the bot whose name it uses.\n"...)
	case d.Verdict == Banned:
		return explainBan(text, d.Ban)
	case d.OverBudget && d.Line.Number == 0:
		return append(text, "Too many pages that are for people only.\n"...)
	case d.OverBudget:
		text = append(text, "Too many pages that are for people only by robots.txt, "...)
	case d.Verdict == TooFast:
		text = append(text, "Too fast for robots.txt, "...)
	default:
		text = append(text, "Forbidden by robots.txt, "...)
	}
	text = syntax.AppendCitation(text, d.Line.Number, d.AddedBy)
	text = append(text, ": "...)
	text = append(text, syntax.Clip(d.Line.Text)...)
	return append(text, '\n')
}

func explainBan(text []byte, b *ban.Ban) []byte {
	text = b.Until.AppendFormat(append(text, "Banned until "...), time.RFC3339)
	switch {
	case b.Reason == ban.ByHand:
		return append(text, " by the site's owner.\n"...)
	case b.Cause != "":
		text = append(text, ", as a client at this address broke robots.txt: "...)
	default:
		text = append(text, " for breaking robots.txt: "...)
	}
	return append(append(text, b.Rule...), '\n')
}
