package adapter

import (
	"maps"
	"sync"
	"time"
)

// recentFor is how long the kernel's answer about a peer stands.
const recentFor = time.Second

// recent holds answers that are costly to get. It is safe for concurrent use.
type recent[K comparable, V any] struct {
	mu      sync.Mutex
	answers map[K]answer[V]
	swept   time.Time
}

type answer[V any] struct {
	value V
	until time.Time
}

func (r *recent[K, V]) get(key K, now time.Time) (value V, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a, ok := r.answers[key]; ok && now.Before(a.until) {
		return a.value, true
	}
	return value, false
}

func (r *recent[K, V]) put(key K, value V, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answers == nil {
		r.answers = map[K]answer[V]{}
	}
	if now.Sub(r.swept) > recentFor {
		r.swept = now
		maps.DeleteFunc(r.answers, func(_ K, a answer[V]) bool { return !now.Before(a.until) })
	}
	r.answers[key] = answer[V]{value, now.Add(recentFor)}
}
