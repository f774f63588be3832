package robots

import (
	"fmt"
	"net/http"
	"strconv"
)

// Action is what is done with a request that is refused.
type Action struct {
	// `deny` answers with a line or two of plain text that quote the rule.
	// Default: `deny`.
	Name string `json:"action,omitempty"`

	// The status of the answer, from 400 to 599. Default: 403.
	StatusCode int `json:"status_code,omitempty"`
}

const actionDeny = "deny"

func actionOption(name string, into **Action) option {
	return option{name: name, usage: "deny [<status>]", min: 1, max: 2, parse: func(args []string) error {
		a := &Action{Name: args[0]}
		if *into = a; len(args) == 1 {
			return a.validate()
		}
		var err error
		if a.StatusCode, err = strconv.Atoi(args[1]); err != nil || a.StatusCode == 0 {
			return badStatus(args[1])
		}
		return a.validate()
	}}
}

func badStatus(status string) error {
	return fmt.Errorf("bad status %q: expected a number from 400 to 599", status)
}

func (a *Action) validate() error {
	switch {
	case a == nil:
		return nil
	case a.StatusCode != 0 && (a.StatusCode < 400 || a.StatusCode > 599):
		return badStatus(strconv.Itoa(a.StatusCode))
	case a.Name == "":
		return nil
	}
	return oneOf("action", a.Name, actionDeny)
}

func (a *Action) status() int {
	if a == nil || a.StatusCode == 0 {
		return http.StatusForbidden
	}
	return a.StatusCode
}
