package spans

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAgainstAPlainSearch(t *testing.T) {
	type interval struct{ start, length uint64 }
	rapid.Check(t, func(t *rapid.T) {
		draw := func(t *rapid.T) interval {
			return interval{rapid.Uint64Range(0, 40).Draw(t, "start"), rapid.Uint64Range(1, 20).Draw(t, "length")}
		}
		var index Index[interval]
		model := map[interval]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"toggle": func(t *rapid.T) {
				if s := draw(t); model[s] {
					index.Remove(s)
					delete(model, s)
				} else {
					index.Add(s.start, s.length, s)
					model[s] = true
				}
			},
			"": func(t *rapid.T) {
				q, contained, overlapped := draw(t), map[interval]bool{}, false
				for s := range model {
					if s.start <= q.start && q.start+q.length <= s.start+s.length {
						contained[s] = true
					}
					overlapped = overlapped || s.start < q.start+q.length && q.start < s.start+s.length
				}
				found, ok := index.Find(q.start, q.length)
				require.Equal(t, len(contained) > 0, ok)
				require.Equal(t, ok, contained[found])
				require.Equal(t, overlapped, index.Overlaps(q.start, q.length))
				_, ok = index.Find(q.start+1, 1<<64-1)
				require.False(t, ok, "a range that wraps")
			},
		})
	})
}
