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
	source    uint64 // as a message
	from      uint64 // as a receive
	receive   Receive[entry]
	message   Message[entry]
}

func (r *entry) takes(m *entry) bool {
	return (r.tag^m.tag)&r.mask == 0 && (r.from == 0 || r.from == m.source)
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
			e := &entry{tag: random.Uint64N(256), mask: masks[random.IntN(len(masks))], source: 1 + random.Uint64N(3), from: random.Uint64N(4)}
			switch random.IntN(8) {
			case 0, 1:
				receives.Add(&e.receive, e, Pattern{e.tag, e.mask, e.from})
				posted = append(posted, e)
			case 2, 3, 4:
				messages.Add(&e.message, e, e.tag, e.source)
				queued = append(queued, e)
			case 5:
				want := take(&posted, func(r *entry) bool { return r.takes(e) })
				require.Same(t, want, receives.Take(e.tag, e.source), "seed %d", seed)
			case 6:
				want := take(&queued, e.takes)
				require.Same(t, want, messages.Find(Pattern{e.tag, e.mask, e.from}), "seed %d", seed)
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
				receives.Add(&entries[i].receive, &entries[i], Pattern{Tag: uint64(i), Mask: mask})
				messages.Add(&entries[i].message, &entries[i], uint64(i), 1)
			}
			e, tag := &entries[others], uint64(others)
			b.Run(fmt.Sprintf("posted/%x/%d", mask, others), func(b *testing.B) {
				for b.Loop() {
					receives.Add(&e.receive, e, Pattern{Tag: tag, Mask: mask})
					receives.Take(tag, 1)
				}
			})
			b.Run(fmt.Sprintf("unexpected/%x/%d", mask, others), func(b *testing.B) {
				for b.Loop() {
					messages.Add(&e.message, e, tag, 1)
					messages.Find(Pattern{Tag: tag, Mask: mask}).message.Remove()
				}
			})
		}
	}
}
