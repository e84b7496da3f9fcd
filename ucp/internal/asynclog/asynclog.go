// Package asynclog keeps a program's logger from running under the library's locks.
// A logger is user code: it may block, or call back into a worker.
package asynclog

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// maxQueued bounds the entries that wait for a slow logger. Later ones are counted. A
	// worker that closes logs a line for each of its endpoints at once.
	maxQueued = 1 << 15
	// maxFlush keeps a hook that closes a worker from waiting for itself. It runs on
	// real time, as a test's clock may stand still.
	maxFlush = time.Second
)

// Queue holds the entries that a goroutine of its own has yet to write. That goroutine
// runs only while there are any.
type Queue struct {
	mu      sync.Mutex
	started bool
	records []record
	dropped int
	drained chan struct{} // nil unless the goroutine runs
}

type record struct {
	to     zapcore.Core
	entry  zapcore.Entry
	fields []zapcore.Field
}

func (r *record) write() { r.to.Check(r.entry, nil).Write(r.fields...) }

// Wrap returns a logger that writes to logger through q. Until [Queue.Start], it writes at once.
func (q *Queue) Wrap(logger *zap.Logger) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(inner zapcore.Core) zapcore.Core { return core{inner, q} }))
}

// Start is called before the first lock exists that a logger could want.
func (q *Queue) Start() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.started = true
}

// Flush waits until the queue is empty, or for a second. The caller holds no lock.
func (q *Queue) Flush() {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(maxFlush):
	}
}

// add reports whether the queue has taken care of r.
func (q *Queue) add(r record) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case !q.started:
		return false
	case len(q.records) == maxQueued:
		q.dropped++
	default:
		q.records = append(q.records, r)
	}
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
	return true
}

func (q *Queue) drain() {
	for records := q.take(); len(records) > 0; records = q.take() {
		for i := range records {
			records[i].write()
		}
	}
}

// take empties the queue. If it returns nothing, the goroutine must end.
func (q *Queue) take() []record {
	q.mu.Lock()
	defer q.mu.Unlock()
	records := q.records
	if len(records) == 0 {
		close(q.drained)
		q.drained = nil
	} else if q.dropped > 0 {
		notice := records[len(records)-1]
		notice.entry.Level, notice.entry.Message = zap.WarnLevel, "the logger fell behind, and entries were dropped"
		notice.fields = []zapcore.Field{zap.Int("entries", q.dropped)}
		records = append(records, notice)
	}
	q.records, q.dropped = nil, 0
	return records
}

type core struct {
	zapcore.Core
	queue *Queue
}

func (c core) With(fields []zapcore.Field) zapcore.Core { return core{c.Core.With(fields), c.queue} }

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c core) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	r := record{c.Core, entry, slices.Clone(fields)}
	for i, f := range fields {
		if f.Type == zapcore.StringerType { // it reads state that the caller's lock guards
			r.fields[i] = zap.String(f.Key, fmt.Sprint(f.Interface))
		}
	}
	if !c.queue.add(r) {
		r.write()
	}
	return nil
}
