package policy

import (
	"cmp"
	"net/http"
	"time"

	"github.com/caddyrobots/caddy-robots/internal/agent"
)

// The kinds of action. The owner can choose any but ShowPage.
const (
	Deny     = "deny"
	Error    = "error"
	Abort    = "abort"
	Tarpit   = "tarpit"
	ShowPage = "page"
)

// Action is how a refusal is answered. A field that is zero takes its default.
type Action struct {
	Kind   string
	Status int
	// Duration is how long a tarpit takes.
	Duration time.Duration
}

var (
	tooManyRequests = Action{Kind: Deny, Status: http.StatusTooManyRequests}
	pageWithForm    = Action{Kind: ShowPage, Status: http.StatusForbidden}
)

// action chooses the answer to a refusal.
func (j *judgement) action() Action {
	a := j.OnDisallow
	switch {
	case j.TooLong:
		return Action{Kind: Deny, Status: http.StatusRequestURITooLong}
	case j.Verdict == TooFast:
		return tooManyRequests
	case j.Ban != nil:
		a = j.Punishment.Action
	}
	a = Action{cmp.Or(a.Kind, Deny), cmp.Or(a.Status, http.StatusForbidden), cmp.Or(a.Duration, 30*time.Second)}
	// A search engine, or a proxy in front, would take the site for a failing one.
	switch spared := j.hasPrivilege(agent.SearchEngine); {
	case a.Kind == Abort && (spared || j.ViaProxy()), a.Kind == Tarpit && (spared || j.Method == http.MethodHead):
		a.Kind = Deny
	}
	return a
}
