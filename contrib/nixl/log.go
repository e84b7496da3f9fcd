package nixl

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"go.uber.org/zap"
)

// warnings logs what peers get wrong where no call can report it. They could cause any
// number, so it logs at most one a second, and counts the others.
type warnings struct {
	zap  *zap.Logger
	slog *slog.Logger

	mu      sync.Mutex
	last    time.Time
	omitted int
}

func (w *warnings) warn(message string, err error) {
	omitted, due := w.take()
	switch {
	case !due:
	case w.zap != nil:
		w.zap.Warn(message, zap.Error(err), zap.Int("omitted", omitted))
	default:
		cmp.Or(w.slog, slog.Default()).Warn(message, "error", err, "omitted", omitted)
	}
}

func (w *warnings) take() (omitted int, due bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.last) < time.Second {
		w.omitted++
		return 0, false
	}
	omitted = w.omitted
	w.last, w.omitted = time.Now(), 0
	return omitted, true
}
