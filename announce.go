package robots

import (
	"time"

	"go.uber.org/zap"

	"github.com/caddyrobots/caddy-robots/internal/ban"
)

// relay passes the bans that this server imposes or lifts to tell, in a goroutine
// of its own: no request waits for a log or an event's handler. One that falls far behind misses some.
func relay(list *ban.List, tell func(*ban.Ban)) (stop func()) {
	queue := make(chan *ban.Ban, 4096)
	unwatch := list.Watch(func(c ban.Change) {
		// A ban that is only for sharing an offender's address goes with the offender's.
		if c.Own && (c.Cause == "" || c.Lifted) {
			select {
			case queue <- c.Ban:
			default:
			}
		}
	})
	go func() {
		for b := range queue {
			tell(b)
		}
	}()
	return func() {
		unwatch()
		close(queue)
	}
}

func (s *state) logBan(b *ban.Ban) {
	message := "banned"
	if b.Lifted {
		message = "unbanned"
	}
	s.logger().Info(message, banFields(b)...)
}

func (s *state) logMonitoredBan(b *ban.Ban) {
	s.logger().Info("would be banned, but the mode is monitor", banFields(b)...)
}

// banFields starts with the address, so that a firewall's pattern never has to pass a client's text.
func banFields(b *ban.Ban) []zap.Field {
	address := zap.Skip()
	if b.Address.IsValid() {
		address = zap.Stringer("client_ip", b.Address)
	}
	return []zap.Field{
		address, zap.String("reason", b.Reason), zap.String("until", b.Until.Format(time.RFC3339)), zap.Int("count", b.Count),
		zap.String("network", b.Where()), zap.String("host", b.Host), zap.String("bot", b.Bot), zap.String("rule", b.Rule),
	}
}

func (s *state) emitBan(b *ban.Ban) {
	name := "robots_banned"
	if b.Lifted {
		name = "robots_unbanned"
	}
	address := ""
	if b.Address.IsValid() {
		address = b.Address.String()
	}
	app := s.app.Load()
	app.events.Emit(app.ctx, name, map[string]any{
		"client_ip": address, "reason": b.Reason, "until": b.Until.Format(time.RFC3339), "count": b.Count,
		"network": b.Where(), "host": b.Host, "bot": b.Bot, "rule": b.Rule,
	})
}
