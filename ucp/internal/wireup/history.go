package wireup

import (
	"sync"
	"time"
)

// record is what a link did lately, while another path to the same peer answered.
type record uint8

const (
	clean record = iota
	// late links had not answered when an equally good one did. They are tried after others.
	late
	// dead links were waited for in vain. They are still dialed, and no longer waited for.
	dead
)

const (
	recordLasts = time.Minute
	// maxRecords bounds a History, at a few megabytes. One that is full starts afresh.
	maxRecords = 1 << 15
)

// History remembers the links that did not answer. A context's workers share one. The zero
// value is ready, and safe for concurrent use.
type History struct {
	mu      sync.Mutex
	entries map[linkID]historyEntry
}

type historyEntry struct {
	record record
	until  time.Time
}

func (h *History) recordOf(id linkID, now time.Time) record {
	h.mu.Lock()
	defer h.mu.Unlock()
	if entry := h.entries[id]; now.Before(entry.until) {
		return entry.record
	}
	return clean
}

func (h *History) note(id linkID, r record, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r == clean || id.remotePort == "" { // without a port, it would stand for every host
		delete(h.entries, id)
		return
	}
	if h.entries == nil || len(h.entries) == maxRecords {
		h.entries = map[linkID]historyEntry{}
	}
	h.entries[id] = historyEntry{r, now.Add(recordLasts)}
}
