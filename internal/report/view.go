package report

import (
	"maps"
	"net/url"
	"strconv"
	"strings"

	"github.com/caddyrobots/caddy-robots/internal/origin"
)

// View is which page of the report is wanted, and what it may do.
type View struct {
	// Host is canonical. With AllHosts, it is empty for all together.
	Host string
	// Since is a period such as 7d, or empty for the process's life.
	Since string
	// With a Bot or an Address, the page is theirs alone.
	Bot, Address string
	// Page is that of the bans, from 0.
	Page             int
	AllHosts, Manage bool
}

// ParseView reads a page's query.
func ParseView(query url.Values) View {
	v := View{Host: origin.CanonicalHost(query.Get("host")), Since: query.Get("since"), Bot: strings.TrimSpace(query.Get("bot")), Address: strings.TrimSpace(query.Get("address"))}
	if found := strings.TrimSpace(query.Get("find")); IsAddress(found) {
		v.Address = found
	} else if found != "" {
		v.Bot = found
	}
	page, _ := strconv.Atoi(query.Get("page")) // or the first
	v.Page = max(page-1, 0)
	return v
}

// IsAddress reports whether a word is meant as an address or a range. A mistyped one must not pass for a bot's name.
func IsAddress(word string) bool {
	return word != "" && (strings.Contains(word, ":") || strings.Trim(word, "0123456789./") == "")
}

// Link returns the view's URL, with some pairs of name and value changed. It is only a query, so it works at any path.
func (v View) Link(changes ...string) string {
	query := url.Values{"since": {v.Since}, "bot": {v.Bot}, "address": {v.Address}}
	if v.AllHosts {
		query.Set("host", v.Host)
	}
	for i := 0; i+1 < len(changes); i += 2 {
		query.Set(changes[i], changes[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return "?" + query.Encode()
}

// LinkTo returns the URL of a bot's or an address's page, or with neither of the overview.
func (v View) LinkTo(bot, address string) string { return v.Link("bot", bot, "address", address) }

// CanLift reports whether the page has a button for a ban at a host.
func (v View) CanLift(host string) bool { return v.Manage && (v.AllHosts || host == v.Host) }
