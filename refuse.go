package robots

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrobots/caddy-robots/internal/agent"
	"github.com/caddyrobots/caddy-robots/internal/ban"
	"github.com/caddyrobots/caddy-robots/internal/policy"
	"github.com/caddyrobots/caddy-robots/internal/syntax"
)

// Header values that all refusals share, as Caddy shares that of Server.
var (
	noStore   = []string{"no-store"}
	plainText = []string{"text/plain; charset=utf-8"}
)

// refuse answers a request that may not reach the site.
func (v *visit) refuse(w http.ResponseWriter) error {
	w = beneathSiteHeaders(w)
	header := w.Header()
	header["Cache-Control"] = noStore
	if v.request.Client.Class == agent.Browser {
		return v.serveBanPage(w, v.decision.Ban)
	}
	if v.decision.Verdict == policy.TooFast {
		header["Retry-After"] = []string{strconv.Itoa(wholeSeconds(v.decision.Wait))}
	}

	action, text := v.action(), v.explain()
	switch action.Name {
	case actionAbort:
		panic(http.ErrAbortHandler)
	case actionError:
		return caddyhttp.Error(action.StatusCode, errors.New(string(bytes.TrimSpace(text))))
	}
	header["Content-Type"] = plainText
	w.WriteHeader(action.StatusCode)
	if tarpits := &v.handler.state.tarpits; action.Name == actionTarpit && tarpits.take() {
		defer tarpits.release()
		text = v.drip(w, text, time.Duration(action.Duration))
	}
	_, _ = w.Write(text) //nolint:gosec // plain text, and none of it the client's
	return nil
}

func (v *visit) action() Action {
	d, configured := &v.decision, v.handler.OnDisallow
	switch {
	case d.TooLong:
		return Action{StatusCode: http.StatusRequestURITooLong}
	case d.Verdict == policy.TooFast:
		return Action{StatusCode: http.StatusTooManyRequests}
	case d.Verdict == policy.Banned:
		configured = v.handler.Ban.action()
	}
	action := configured.withDefaults()
	// A search engine, or a proxy in front, would take the site for a failing one.
	switch spared := v.request.HasPrivilege(agent.SearchEngine); {
	case action.Name == actionAbort && (spared || v.viaTrustedProxy()),
		action.Name == actionTarpit && (spared || v.http.Method == http.MethodHead):
		action.Name = actionDeny
	}
	return action
}

// drip spends a duration on writing the start of text, and returns the rest.
func (v *visit) drip(w http.ResponseWriter, text []byte, duration time.Duration) []byte {
	const drops = 20 // every refusal has more bytes
	controller := http.NewResponseController(w)
	for range drops {
		_, err := w.Write(text[:1]) //nolint:gosec // as in refuse
		text = text[1:]
		if err != nil || controller.Flush() != nil || !v.sleep(duration/drops) {
			break
		}
	}
	return text
}

func wholeSeconds(d time.Duration) int { return max(1, int((d+time.Second-1)/time.Second)) }

// explain returns the text of a refusal. Nothing in it comes from the client.
func (v *visit) explain() []byte {
	d := &v.decision
	text := make([]byte, 0, 128)
	switch {
	case d.TooLong:
		return append(text, "This URL is too long to be checked against robots.txt.\n"...)
	case d.Verdict == policy.Impostor:
		return append(text, "This address does not belong to the bot whose name it uses.\n"...)
	case d.Verdict == policy.Banned:
		return explainBan(text, d.Ban)
	case d.Verdict == policy.TooFast:
		text = append(text, "Too fast for robots.txt, line "...)
	default:
		text = append(text, "Forbidden by robots.txt, line "...)
	}
	text = strconv.AppendInt(text, int64(d.Line.Number), 10)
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
