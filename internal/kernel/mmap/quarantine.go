package mmap

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/uct"
)

// A retired range stays reserved for holdTime, or until more than maxRanges
// ranges or maxBytes are waiting.
const (
	holdTime  = time.Minute
	maxRanges = 4096
	maxBytes  = 1 << 40
)

// Quarantine keeps closed memory addressable, so that a stale slice neither
// faults nor hits another region. The zero value is ready for any goroutine, and
// one that is dropped still frees what it holds.
type Quarantine struct {
	mu    sync.Mutex
	timer *time.Timer // nil while nothing waits

	own      []ownRange // oldest first
	ownBytes int

	windows []windowRange
	// What was added to windows since a collection was last forced. Counting
	// from there keeps mappings that stay reachable from forcing one each time.
	fresh, freshBytes int
}

type ownRange struct {
	span  []byte
	until time.Time
}

type windowRange struct {
	span []byte
	user weak.Pointer[uct.Mapping]
}

// Retire closes s. Its Data becomes private zero pages, which no peer reaches,
// and stays addressable for a minute, or until 4096 later ranges or 1 TiB are
// waiting. Call it once; after an error nothing has changed and it may be retried.
func (q *Quarantine) Retire(s *Shared) error {
	if _, err := blank(s.Data, len(s.Data)); err != nil {
		return err
	}
	// This frees the pages although peers map them. If the file is read-only,
	// they go with the last mapping.
	_ = unix.Fallocate(int(s.File.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(s.Data)))
	_ = s.File.Close() // a memfd has nothing to write back
	q.hold(s.Data)
	return nil
}

// RetireFile is Retire for a program's file, which keeps its contents.
func (q *Quarantine) RetireFile(r *FileRange) error {
	if _, err := blank(r.span, len(r.span)); err != nil {
		return err
	}
	r.closeFile()
	q.hold(r.span)
	return nil
}

func (q *Quarantine) hold(span []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	q.own = append(q.own, ownRange{span, now.Add(holdTime)})
	q.ownBytes += len(span)
	q.releaseOwn(now)
	q.schedule()
}

// RetireWindow makes w's Mapping invalid and cuts it off from the peer. The
// range is unmapped once the Mapping is unreachable, so its users need no lock,
// only [runtime.KeepAlive]. Twice is harmless.
func (q *Quarantine) RetireWindow(w *Window) error {
	span := w.span
	if span == nil {
		return nil
	}
	if err := cut(span); err != nil {
		return errors.Join(errors.New("a closed region is still mapped"), err)
	}
	w.span = nil

	q.mu.Lock()
	defer q.mu.Unlock()
	q.windows = append(q.windows, windowRange{span, weak.Make(w.Mapping)})
	q.fresh++
	q.freshBytes += len(span)
	if q.backlogged() {
		q.releaseWindows()
	}
	if q.backlogged() {
		q.fresh, q.freshBytes = 0, 0
		go q.collectInBackground() // the caller holds a worker's lock
	}
	q.schedule()
	return nil
}

func (q *Quarantine) collectInBackground() {
	runtime.GC()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.releaseWindows()
}

func (q *Quarantine) collect() {
	runtime.GC()
	q.releaseWindows()
	q.fresh, q.freshBytes = 0, 0
}

// Reclaim unmaps the windows that nobody uses, and reports whether there were any.
func (q *Quarantine) Reclaim() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := len(q.windows)
	if before > 0 {
		q.collect()
	}
	return len(q.windows) < before
}

// Explain adds what closed memory still holds to an error about address space.
func (q *Quarantine) Explain(err error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.ownBytes == 0 || !errors.Is(err, unix.ENOMEM) {
		return err
	}
	return fmt.Errorf("%w; closed regions keep %d bytes of address space for up to a minute", err, q.ownBytes)
}

func (q *Quarantine) backlogged() bool { return q.fresh > maxRanges || q.freshBytes > maxBytes }

func (q *Quarantine) releaseOwn(now time.Time) {
	for len(q.own) > 0 {
		oldest := q.own[0]
		crowded := len(q.own) > maxRanges || len(q.own) > 1 && q.ownBytes > maxBytes
		if !crowded && now.Before(oldest.until) {
			return
		}
		_ = Unmap(oldest.span) // a failure leaves only address space behind
		q.own, q.ownBytes = q.own[1:], q.ownBytes-len(oldest.span)
	}
}

func (q *Quarantine) releaseWindows() {
	q.windows = slices.DeleteFunc(q.windows, func(r windowRange) bool {
		if r.user.Value() != nil || Unmap(r.span) != nil {
			return false
		}
		q.fresh, q.freshBytes = max(q.fresh-1, 0), max(q.freshBytes-len(r.span), 0)
		return true
	})
}

func (q *Quarantine) schedule() {
	if q.timer != nil || len(q.own)+len(q.windows) == 0 {
		return
	}
	wait := holdTime
	if len(q.own) > 0 {
		wait = max(time.Until(q.own[0].until), time.Second)
	}
	q.timer = time.AfterFunc(wait, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.timer = nil
		q.releaseOwn(time.Now())
		q.releaseWindows()
		q.schedule()
	})
}
