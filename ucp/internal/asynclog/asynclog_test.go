package asynclog

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
)

func TestABlockedLoggerHoldsNobodyUp(t *testing.T) {
	inner, logs := observer.New(zap.InfoLevel)
	entered, release := make(chan struct{}), make(chan struct{})
	var q Queue
	logger := q.Wrap(zap.New(inner, zap.Hooks(func(e zapcore.Entry) error {
		if e.Message == "block" {
			close(entered)
			<-release
		}
		return nil
	})))
	logger.Info("at once")
	require.Equal(t, 1, logs.Len())

	q.Start()
	logger.Info("block")
	<-entered
	state := bytes.NewBufferString("then")
	logger.Debug("not enabled")
	for i := range maxQueued + 7 {
		logger.With(zap.Int("i", i)).Info("queued", zap.Stringer("state", state))
	}
	state.Reset()
	close(release)
	q.Flush()

	queued := logs.FilterMessage("queued").All()
	require.Len(t, queued, maxQueued)
	for i, entry := range queued {
		require.Equal(t, map[string]any{"i": int64(i), "state": "then"}, entry.ContextMap())
	}
	require.Equal(t, 1, logs.FilterLevelExact(zap.WarnLevel).FilterField(zap.Int("entries", 7)).Len())
}
