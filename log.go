package robots

import (
	"errors"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddyrobots/caddy-robots/internal/lint"
	"github.com/caddyrobots/caddy-robots/internal/source"
)

// quietInFloods keeps the log small whatever clients do: each message is written at most 60 times a minute.
func quietInFloods(logger *zap.Logger) *zap.Logger { return sampled(logger, time.Minute, 60) }

// nowAndThen is for advice, which is the same each time.
func nowAndThen(logger *zap.Logger) *zap.Logger { return sampled(logger, 10*time.Minute, 1) }

func sampled(logger *zap.Logger, period time.Duration, count int) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, period, count, 0)
	}))
}

func (f *files) logLoad(origin, text string) {
	const mostLogged = 20
	findings := lint.Check(text, f.catalogue, lint.Options{RobotsTag: f.robotsTag}).Findings
	f.logger.Info("loaded robots.txt", zap.String("source", origin), zap.Int("bytes", len(text)), zap.Int("findings", len(findings)))
	for _, finding := range lint.MostSerious(findings, mostLogged) {
		level := zap.InfoLevel
		if finding.Serious {
			level = zap.WarnLevel
		}
		f.logger.Log(level, "a line of robots.txt may not do what was meant", zap.String("source", origin), zap.Int("line", finding.Line),
			zap.String("kind", finding.Kind), zap.String("effect", finding.Effect), zap.String("fix", finding.Fix))
	}
}

func (f *files) logFailure(origin string, inForce *source.File, err error) {
	level, message := zap.WarnLevel, "cannot load robots.txt; no rules are enforced"
	switch missing := errors.Is(err, source.ErrMissing); {
	case missing && inForce != nil:
		level, message = zap.InfoLevel, "the site has no robots.txt; only the configuration's lines are enforced"
	case missing:
		message = "the site has no robots.txt; no rules are enforced"
	case inForce != nil:
		message = "cannot load robots.txt; the last good copy holds"
	case errors.Is(err, source.ErrBusy):
		message = "robots.txt was not fetched; the request passes unjudged"
	}
	if entry := f.logger.Check(level, message); entry != nil {
		entry.Write(zap.String("source", origin), zap.Error(err))
	}
}
