package model_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// trace is what a program has done. It has a lock of its own, so that it can be
// printed when the program hangs.
type trace struct {
	began time.Time

	mu    sync.Mutex
	lines []string
}

func (t *trace) logf(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, fmt.Sprintf("%9.3f ms  %s", time.Since(t.began).Seconds()*1e3, line))
}

// Write takes the library's log.
func (t *trace) Write(line []byte) (int, error) {
	t.logf("log: %s", strings.TrimSpace(string(line)))
	return len(line), nil
}

func (t *trace) snapshot() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines)
}
