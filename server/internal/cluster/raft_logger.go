package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// newRaftLogger returns a logger for Raft that writes to logger.
func newRaftLogger(logger *slog.Logger) hclog.Logger {
	bridge := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	bridge.RegisterSink(logSink{logger.With("in", "raft")})
	return bridge
}

type logSink struct{ logger *slog.Logger }

var logLevels = map[hclog.Level]slog.Level{
	hclog.Trace: slog.LevelDebug, hclog.Debug: slog.LevelDebug, hclog.Warn: slog.LevelWarn, hclog.Error: slog.LevelError,
}

func (s logSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	plain := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case hclog.Format:
			plain[i] = fmt.Sprintf(fmt.Sprint(arg[0]), arg[1:]...)
		case fmt.Stringer:
			plain[i] = arg.String()
		default:
			plain[i] = arg
		}
	}
	s.logger.Log(context.Background(), logLevels[level], message, plain...)
}
