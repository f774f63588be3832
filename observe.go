package robots

import (
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddyrobots/caddy-robots/internal/stats"
)

// record counts a request once, under the verdict of the last handler that judged it.
func (v *visit) record() {
	h := v.handler
	h.state.totals.Count(v.request.Client, v.decision.Verdict)
	if stats.IsPerson(&v.request, &v.decision) {
		h.state.stats.CountPerson(v.host())
		return
	}
	if v.judged.IsZero() {
		v.judged = time.Now()
	}
	h.state.stats.Count(v.host(), &stats.Event{Time: v.judged, Request: &v.request, Decision: &v.decision, Monitored: h.monitors()})
	if h.logsAccess {
		v.http.Context().Value(caddyhttp.ExtraLogFieldsCtxKey).(*caddyhttp.ExtraLogFields).Add(zap.Object("robots", v))
	}
}

// MarshalLogObject writes the fields of the access log.
func (v *visit) MarshalLogObject(fields zapcore.ObjectEncoder) error {
	fields.AddString("verdict", v.decision.Verdict.String())
	fields.AddString("bot", v.request.Client.Name)
	fields.AddString("rule", v.decision.Rule())
	return nil
}
