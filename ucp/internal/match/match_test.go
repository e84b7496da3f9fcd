package match

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type entry struct {
	tag, mask uint64
	receive   Receive[entry]
	message   Message[entry]
}

func TestAgainstPlainLists(t *testing.T) {
	masks := []uint64{0, math.MaxUint64, 0xf0, 0x0f, 0x3c, 0xfe}
	for seed := range uint64(20) {
		var (
			random         = rand.New(rand.NewPCG(seed, 0))
			receives       Receives[entry]
			messages       Messages[entry]
			posted, queued []*entry
		)
		take := func(model *[]*entry, matches func(*entry) bool) *entry {
			i := slices.IndexFunc(*model, matches)
			if i < 0 {
				return nil
			}
			e := (*model)[i]
			*model = slices.Delete(*model, i, i+1)
			return e
		}
		for range 3000 {
			e := &entry{tag: random.Uint64N(256), mask: masks[random.IntN(len(masks))]}
			switch random.IntN(8) {
			case 0, 1:
				receives.Add(&e.receive, e, e.tag, e.mask)
				posted = append(posted, e)
			case 2, 3, 4:
				messages.Add(&e.message, e, e.tag)
				queued = append(queued, e)
			case 5:
				want := take(&posted, func(r *entry) bool { return (r.tag^e.tag)&r.mask == 0 })
				require.Same(t, want, receives.Take(e.tag), "seed %d", seed)
			case 6:
				want := take(&queued, func(m *entry) bool { return (m.tag^e.tag)&e.mask == 0 })
				require.Same(t, want, messages.Find(e.tag, e.mask), "seed %d", seed)
				require.True(t, want == nil || want.message.Remove() && !want.message.Remove())
			default:
				if gone := take(&posted, func(r *entry) bool { return r.tag == e.tag }); gone != nil {
					require.True(t, gone.receive.Remove() && !gone.receive.Remove())
				}
			}
		}
		require.Len(t, receives.All(), len(posted))
	}
}

// BenchmarkMatch matches the newest of many entries on distinct tags.
func BenchmarkMatch(b *testing.B) {
	for _, mask := range []uint64{math.MaxUint64, math.MaxUint32} {
		for _, others := range []int{0, 100_000} {
			var (
				receives Receives[entry]
				messages Messages[entry]
			)
			entries := make([]entry, others+1)
			for i := range others {
				receives.Add(&entries[i].receive, &entries[i], uint64(i), mask)
				messages.Add(&entries[i].message, &entries[i], uint64(i))
			}
			e, tag := &entries[others], uint64(others)
			b.Run(fmt.Sprintf("posted/%x/%d", mask, others), func(b *testing.B) {
				for b.Loop() {
					receives.Add(&e.receive, e, tag, mask)
					receives.Take(tag)
				}
			})
			b.Run(fmt.Sprintf("unexpected/%x/%d", mask, others), func(b *testing.B) {
				for b.Loop() {
					messages.Add(&e.message, e, tag)
					messages.Find(tag, mask).message.Remove()
				}
			})
		}
	}
}
