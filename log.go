package robots

import (
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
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
