package robots

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/caddyserver/caddy/v2"
)

// Action is what is done with a request that is refused.
type Action struct {
	// `deny` answers with a line of plain text that quotes the rule. `error`
	// raises an error for the server's error routes. `abort` closes the
	// connection with no answer, except behind a trusted proxy. `tarpit` drips
	// the refusal out, to at most 1000 clients at once. Search engines get
	// `deny` in place of the last two. Default: `deny`.
	Name string `json:"action,omitempty"`

	// The status of `deny` or `error`, from 400 to 599. Default: 403.
	StatusCode int `json:"status_code,omitempty"`

	// How long `tarpit` takes. Default: 30s.
	Duration caddy.Duration `json:"duration,omitempty"`
}

const (
	actionDeny   = "deny"
	actionError  = "error"
	actionAbort  = "abort"
	actionTarpit = "tarpit"

	defaultTarpit = 30 * time.Second
)

func actionOption(name string, into **Action) option {
	const usage = "deny [<status>]|error [<status>]|abort|tarpit [<duration>]"
	return option{name: name, usage: usage, min: 1, max: 2, parse: func(args []string) error {
		a := &Action{Name: args[0]}
		*into = a
		if err := a.validate(); err != nil || len(args) == 1 {
			return err
		}
		if a.Name == actionTarpit {
			return parseDuration("duration", args[1], &a.Duration)
		}
		if a.StatusCode, _ = strconv.Atoi(args[1]); a.StatusCode == 0 {
			return badStatus(args[1])
		}
		return a.validate()
	}}
}

func badStatus(status string) error {
	return fmt.Errorf("bad status %q: expected a number from 400 to 599, after deny or error", status)
}

func (a *Action) validate() error {
	switch {
	case a == nil:
		return nil
	case a.StatusCode != 0 && (a.StatusCode < 400 || a.StatusCode > 599 || a.Name == actionAbort || a.Name == actionTarpit):
		return badStatus(strconv.Itoa(a.StatusCode))
	case a.Duration < 0 || a.Duration > 0 && a.Name != actionTarpit:
		return errors.New("bad duration: expected one above zero, and only for tarpit")
	}
	return oneOf("action", cmp.Or(a.Name, actionDeny), actionDeny, actionError, actionAbort, actionTarpit)
}

// withDefaults takes nil for deny.
func (a *Action) withDefaults() Action {
	if a == nil {
		return Action{Name: actionDeny, StatusCode: http.StatusForbidden}
	}
	return Action{a.Name, cmp.Or(a.StatusCode, http.StatusForbidden), cmp.Or(a.Duration, caddy.Duration(defaultTarpit))}
}
