package asynclog

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// recorder keeps its records, and waits for gate before it answers Enabled.
type recorder struct {
	slog.Handler
	gate    chan struct{}
	level   slog.LevelVar
	records []slog.Record
}

func (r *recorder) Enabled(_ context.Context, level slog.Level) bool {
	if r.gate != nil {
		<-r.gate
	}
	return level >= r.level.Level()
}

func (r *recorder) Handle(_ context.Context, record slog.Record) error {
	r.records = append(r.records, record)
	return nil
}

func TestSlogGetsLevelsNamesAndTypes(t *testing.T) {
	var q Queue
	var r recorder
	r.level.Set(slog.LevelDebug)
	logger := q.Wrap(FromSlog(&r))
	for level, want := range map[zapcore.Level]slog.Level{
		zap.DebugLevel - 1: slog.LevelDebug, zap.DebugLevel: slog.LevelDebug, zap.InfoLevel: slog.LevelInfo,
		zap.WarnLevel: slog.LevelWarn, zap.ErrorLevel: slog.LevelError, zap.DPanicLevel: slog.LevelError,
	} {
		r.records = nil
		logger.Log(level, "text")
		require.Equal(t, want, r.records[0].Level)
	}

	r.records = nil
	logger.Named("ud").Named("queue").With(zap.Int("int", -1)).Info("text",
		zap.Uint8("uint", 2), zap.Bool("bool", true), zap.Float64("float", 0.5), zap.Duration("duration", time.Second),
		zap.Stringer("stringer", bytes.NewBufferString("s")), zap.Strings("list", []string{"a", "b"}), zap.Error(io.EOF), zap.Error(nil),
		zap.Dict("object", zap.String("in", "o")), zap.Namespace("rest"), zap.String("in", "r"))
	var got []slog.Attr
	for a := range r.records[0].Attrs {
		got = append(got, a)
	}
	want := []slog.Attr{
		slog.String("logger", "ud.queue"), slog.Int("int", -1), slog.Uint64("uint", 2), slog.Bool("bool", true), slog.Float64("float", 0.5),
		slog.Duration("duration", time.Second), slog.String("stringer", "s"), slog.Any("list", []any{"a", "b"}), slog.Any("error", io.EOF),
		slog.Group("object", "in", "o"), slog.Group("rest", "in", "r"),
	}
	require.Len(t, got, len(want))
	for i, a := range got {
		require.Equal(t, want[i].String(), a.String())
		require.Equal(t, want[i].Value.Kind(), a.Value.Kind(), a.Key)
	}
	require.Same(t, io.EOF, got[8].Value.Any())
	require.Equal(t, "text", r.records[0].Message)
	require.WithinDuration(t, time.Now(), r.records[0].Time, time.Minute)
}

func TestSlogIsAskedForItsLevelOutsideTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		r := recorder{gate: make(chan struct{})}
		logger := q.Wrap(FromSlog(&r))
		q.Start()
		logger.Debug("refused")
		logger.Info("taken")
		close(r.gate)
		q.Flush()
		require.Nil(t, logger.Check(zap.DebugLevel, "not even built"))

		r.level.Set(slog.LevelDebug)
		time.Sleep(maxRefusal)
		logger.Debug("first")
		logger.Debug("second")
		q.Flush()
		var messages []string
		for _, record := range r.records {
			messages = append(messages, record.Message)
		}
		require.Equal(t, []string{"taken", "first", "second"}, messages)
	})
}
