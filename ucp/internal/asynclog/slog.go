package asynclog

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// FromSlog returns a logger for [Queue.Wrap] that writes to handler.
func FromSlog(handler slog.Handler) *zap.Logger {
	return zap.New(&slogCore{handler: handler, refusals: &refusals{start: time.Now()}})
}

// slogCore calls its handler only from Check and Write, which a [Queue] keeps outside our locks.
type slogCore struct {
	handler  slog.Handler
	fields   []zapcore.Field
	refusals *refusals
}

// refusals stands in for the handler's Enabled, which is user code too. A level that the handler
// has refused is off for maxRefusal. After that, entries are queued until it refuses one again.
type refusals struct {
	start time.Time
	until [zap.ErrorLevel - zap.DebugLevel + 1]atomic.Int64 // since start
}

const maxRefusal = 100 * time.Millisecond

func (r *refusals) of(level zapcore.Level) *atomic.Int64 {
	return &r.until[nearest(level)-zap.DebugLevel]
}

// nearest keeps a level among the four that slog has names for.
func nearest(level zapcore.Level) zapcore.Level {
	return min(max(level, zap.DebugLevel), zap.ErrorLevel)
}

func slogLevel(level zapcore.Level) slog.Level {
	return slog.Level(nearest(level)) * (slog.LevelWarn - slog.LevelInfo)
}

func (c *slogCore) Enabled(level zapcore.Level) bool {
	return int64(time.Since(c.refusals.start)) >= c.refusals.of(level).Load()
}

func (c *slogCore) With(fields []zapcore.Field) zapcore.Core {
	return &slogCore{c.handler, slices.Concat(c.fields, fields), c.refusals}
}

func (c *slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.handler.Enabled(context.Background(), slogLevel(entry.Level)) {
		return checked.AddCore(entry, c)
	}
	c.refusals.of(entry.Level).Store(int64(time.Since(c.refusals.start) + maxRefusal))
	return checked
}

func (c *slogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	r := slog.NewRecord(entry.Time, slogLevel(entry.Level), entry.Message, 0)
	if entry.LoggerName != "" {
		r.AddAttrs(slog.String("logger", entry.LoggerName))
	}
	r.AddAttrs(attrsOfFields(slices.Concat(c.fields, fields))...)
	return c.handler.Handle(context.Background(), r)
}

func (*slogCore) Sync() error { return nil }

func attrsOfFields(fields []zapcore.Field) (attrs []slog.Attr) {
	for i, f := range fields {
		switch f.Type {
		case zapcore.NamespaceType:
			return append(attrs, slog.GroupAttrs(f.Key, attrsOfFields(fields[i+1:])...))
		case zapcore.ErrorType: // zap would keep only its text
			attrs = append(attrs, slog.Any(f.Key, f.Interface))
		default:
			encoder := zapcore.NewMapObjectEncoder()
			f.AddTo(encoder)
			attrs = append(attrs, attrsOfObject(encoder.Fields)...)
		}
	}
	return attrs
}

func attrsOfObject(object map[string]any) (attrs []slog.Attr) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if inner, nested := object[key].(map[string]any); nested {
			attrs = append(attrs, slog.GroupAttrs(key, attrsOfObject(inner)...))
		} else {
			attrs = append(attrs, slog.Any(key, object[key]))
		}
	}
	return attrs
}
