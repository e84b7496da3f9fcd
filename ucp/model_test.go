package ucp_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
)

var seeds = flag.Int("seeds", 1, "how many times its usual number of seeds the random test takes")

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, 0, n+8)
	for len(b) < n {
		b = binary.LittleEndian.AppendUint64(b, r.Uint64())
	}
	return b[:n]
}

// model starts random operations, and works out what each must give.
type model struct {
	*require.Assertions
	ctx    context.Context //nolint:containedctx // the test's
	random *rand.Rand
	ep     *ucp.Endpoint
	target *ucp.Worker
	checks []func() // each waits for one operation

	remote   *ucp.Remote
	memory   []byte
	unfenced [][2]int

	unexpected []letter
	posted     []*posting
}

type letter struct {
	tag  uint64
	data []byte
}

type posting struct {
	ucp.Future[ucp.TagInfo]
	tag, mask uint64
	buf       []byte
}

func (p *posting) wants(l letter) bool { return (p.tag^l.tag)&p.mask == 0 }

func (m *model) size() int { return m.random.IntN([]int{16, 16, 600, 24 << 10}[m.random.IntN(4)]) }

// claim picks a range of the region, behind a fence if it is in use.
func (m *model) claim(size, align int) (uint64, []byte) {
	at := m.random.IntN(min(len(m.memory)-size, 64<<(m.random.IntN(2)*10))) / align * align
	word := [2]int{at &^ 7, at + size + 7} // an adapter emulates narrow atomics on the whole word
	if slices.ContainsFunc(m.unfenced, func(r [2]int) bool { return r[0] < word[1] && word[0] < r[1] }) {
		m.ep.Fence()
		m.unfenced = nil
	}
	m.unfenced = append(m.unfenced, word)
	return uint64(at), m.memory[at:][:size]
}

func (m *model) started(req ucp.Request, err error) {
	m.NoError(err)
	m.checks = append(m.checks, func() { m.NoError(req.Wait(m.ctx)) })
}

func (m *model) put() {
	src := randomBytes(m.random, m.size())
	at, part := m.claim(len(src), 1)
	copy(part, src)
	m.started(m.remote.StartPut(at, src))
}

func (m *model) get() {
	at, part := m.claim(m.size(), 1)
	want, got := slices.Clone(part), make([]byte, len(part))
	m.started(m.remote.StartGet(at, got))
	m.checks = append(m.checks, func() { m.True(bytes.Equal(want, got), "get of %d at %d", len(got), at) })
}

func modelAtomic[T uint32 | uint64](m *model, start func(uint64, ucp.Op, T) (ucp.Future[T], error),
	compareSwap func(uint64, T, T) (ucp.Future[T], error),
) {
	var old T
	at, word := m.claim(binary.Size(old), binary.Size(old))
	_, err := binary.Decode(word, binary.LittleEndian, &old)
	m.NoError(err)
	op, v, guess := ucp.OpAdd+ucp.Op(m.random.IntN(6)), T(m.random.Uint64()), old+T(m.random.IntN(2))
	results := map[ucp.Op]T{ucp.OpAdd: old + v, ucp.OpAnd: old & v, ucp.OpOr: old | v, ucp.OpXor: old ^ v, ucp.OpSwap: v}
	var f ucp.Future[T]
	if op != ucp.OpCompareSwap {
		f, err = start(at, op, v)
	} else if f, err = compareSwap(at, guess, v); guess == old {
		results[op] = v
	} else {
		results[op] = old
	}
	m.NoError(err)
	copy(word, binary.LittleEndian.AppendUint64(nil, uint64(results[op])))
	m.checks = append(m.checks, func() {
		got, err := f.Wait(m.ctx)
		m.NoError(err)
		m.Equal(old, got, "%v at %d", op, at)
	})
}

func (m *model) send() {
	l := letter{m.random.Uint64N(8), randomBytes(m.random, m.size())}
	req, err := m.ep.StartSendTag(l.tag, l.data)
	m.started(req, err)
	if i := slices.IndexFunc(m.posted, func(p *posting) bool { return p.wants(l) }); i >= 0 {
		m.matched(m.posted[i], l)
		m.posted = slices.Delete(m.posted, i, i+1)
	} else {
		m.unexpected = append(m.unexpected, l)
	}
}

func (m *model) receive(mask uint64) {
	p := &posting{tag: m.random.Uint64N(8), mask: mask, buf: make([]byte, 24<<10)}
	var err error
	p.Future, err = m.target.StartRecvTag(p.tag, p.mask, p.buf)
	m.NoError(err)
	if i := slices.IndexFunc(m.unexpected, p.wants); i >= 0 {
		m.matched(p, m.unexpected[i])
		m.unexpected = slices.Delete(m.unexpected, i, i+1)
	} else {
		m.posted = append(m.posted, p)
	}
}

func (m *model) matched(p *posting, l letter) {
	m.checks = append(m.checks, func() {
		info, err := p.Wait(m.ctx)
		m.NoError(err)
		m.Equal(ucp.TagInfo{Tag: l.tag, Length: len(l.data)}, info)
		m.True(bytes.Equal(l.data, p.buf[:info.Length]), "the payload")
	})
}

// catchUp returns once all that was sent has reached the target. Matching itself
// does not depend on timing, but probing and cancelling do.
func (m *model) catchUp() {
	m.NoError(m.ep.SendActive(m.ctx, 1, nil, nil))
	_, err := m.target.RecvActive(m.ctx, 1, nil, nil)
	m.NoError(err)
}

func (m *model) cancel(i int) {
	ended, cancel := context.WithCancel(m.ctx)
	cancel()
	_, err := m.posted[i].Wait(ended)
	m.ErrorIs(err, context.Canceled)
	m.posted = slices.Delete(m.posted, i, i+1)
}

func (m *model) probe(mask uint64) {
	p := posting{tag: m.random.Uint64N(8), mask: mask}
	info, found, _ := m.target.ProbeTag(p.tag, p.mask)
	i := slices.IndexFunc(m.unexpected, p.wants)
	if m.Equal(i >= 0, found); found {
		m.Equal(ucp.TagInfo{Tag: m.unexpected[i].tag, Length: len(m.unexpected[i].data)}, info)
	}
}

func (m *model) run(steps int) {
	for range steps {
		switch n := m.random.IntN(20); {
		case n < 3:
			m.put()
		case n < 6:
			m.get()
		case n < 8:
			modelAtomic(m, m.remote.StartAtomic64, m.remote.StartCompareSwap64)
		case n < 9:
			modelAtomic(m, m.remote.StartAtomic32, m.remote.StartCompareSwap32)
		case n < 14:
			m.send()
		case n < 19:
			m.receive(m.random.Uint64N(8))
		default:
			m.catchUp()
			if m.probe(m.random.Uint64N(8)); len(m.posted) > 0 {
				m.cancel(m.random.IntN(len(m.posted)))
			}
		}
	}
	for len(m.unexpected) > 0 {
		m.receive(0)
	}
	for _, check := range m.checks {
		check()
	}
	m.catchUp() // nothing may have come twice
	for m.probe(0); len(m.posted) > 0; {
		m.cancel(0)
	}
	m.NoError(m.ep.Flush(m.ctx))
}

func TestRandomOperationsAgainstAModel(t *testing.T) {
	const size = 32 << 10
	for tls, steps := range map[string]int{"sm": 500, "posix": 500, "tcp": 300, "rc_v": 300, "ud_v": 150} {
		for seed := range uint64(2 * *seeds) {
			t.Run(fmt.Sprint(tls, "/", seed), func(t *testing.T) {
				t.Parallel()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				a, b := pairOn(t, tls, ibmock.Faults{Loss: 0.2, Duplicate: 0.2, Reorder: 0.2}, "UCX_RNDV_THRESH=12k")
				region := b.Alloc(size, readWrite)
				if seed%2 == 1 {
					region = b.Register(make([]byte, size), readWrite)
				}
				m := model{
					Assertions: require.New(t), ctx: ctx, random: rand.New(rand.NewPCG(seed, 0)),
					ep: a.Connect(b), target: b.Worker, memory: make([]byte, size),
				}
				m.remote = a.Import(m.ep, region)
				m.run(steps)
				m.True(bytes.Equal(m.memory, region.Bytes()), "the region")
			})
		}
	}
}
