package robots

import "strings"

// placeholder works a value out only when it is read.
func (v *visit) placeholder(key string) (any, bool) {
	name, ours := strings.CutPrefix(key, "http.robots.")
	if !ours {
		return nil, false
	}
	switch name {
	case "verdict":
		return v.decision.Verdict.String(), true
	case "class":
		return v.request.Client.Class.String(), true
	case "bot":
		return v.request.Client.Name, true
	case "rule":
		return v.decision.Rule(), true
	case "identity":
		return v.request.Identity.String(), true
	case "off_limits":
		return v.offLimits(), true
	}
	return nil, false
}

func (v *visit) offLimits() bool {
	file := v.heldFile()
	if file == nil || file.Rules.Group("*") == nil {
		return false
	}
	return !file.Rules.Group("*").Check(v.url()).Allowed
}
