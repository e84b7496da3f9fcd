package ibmock_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// expectRefusal skips good completions, and wants a local QP operation error.
func (e *ringEnd) expectRefusal(kind byte) {
	e.tb.Helper()
	cqe, _ := e.next()
	for cqe[63]>>4 < 13 {
		cqe, _ = e.next()
	}
	require.Equal(e.tb, []byte{kind, 0x02}, []byte{cqe[63] >> 4, cqe[55]})
}

func TestRingsRefuseSends(t *testing.T) {
	spoil := func(at int, value byte) func(*ringEnd) {
		return func(e *ringEnd) {
			entry := e.entry(0x08, e.peer.remote(), e.pointer(0, 8))
			entry[at] = value
			e.submit(entry)
		}
	}
	for message, post := range map[string]func(e *ringEnd){
		"opcode modifier is 0x1":       spoil(0, 1),
		"its index is 7":               spoil(2, 7),
		"cannot do opcode 0x25":        spoil(3, 0x25),
		"no QP of that number":         spoil(6, 0x77),
		"its size is 0 segments":       spoil(7, 0),
		"its size is 64 segments":      spoil(7, 64),
		"1 segments are too few":       spoil(7, 1),
		"inside entry 0 of 2 blocks":   spoil(7, 5),
		"unknown flags":                spoil(9, 1),
		"means 2 GiB":                  spoil(35, 0),
		"13 inline bytes run past":     func(e *ringEnd) { e.submit(e.entry(0x0a, fromHex("8000000d"))) },
		"inline data must come first":  func(e *ringEnd) { e.submit(e.entry(0x10, e.peer.remote(), fromHex("80000001"))) },
		"more than two data segments":  func(e *ringEnd) { e.submit(e.entry(0x0a, e.pointer(0, 1), e.pointer(0, 1), e.pointer(0, 1))) },
		"the record still says 0":      func(e *ringEnd) { e.ring(e.entry(0)[:8]) },
		"wrong half":                   func(e *ringEnd) { e.submit(e.entry(0)); e.half = 0; e.submit(e.entry(0)) },
		"do not start a half":          func(e *ringEnd) { e.half = 8; e.submit(e.entry(0)) },
		"a BlueFlame write of 16 byte": func(e *ringEnd) { entry := e.entry(0); e.write(entry); e.ring(entry) },
		"BlueFlame bytes differ": func(e *ringEnd) {
			entry := padded(e.entry(0x0a, e.pointer(0, 8)))
			e.write(entry)
			entry[31]++
			e.ring(entry)
		},
		"the last recorded entry starts with": func(e *ringEnd) {
			first := e.entry(0)
			e.write(first)
			e.write(e.entry(0))
			e.ring(first[:8])
		},
		"it names QP 0x105": func(e *ringEnd) {
			first := e.entry(0)
			first[6]++
			e.write(first)
			e.submit(e.entry(0))
		},
		"not ready to send": func(e *ringEnd) {
			require.NoError(e.tb, e.qp.Modify(&verbs.QPAttr{}, verbs.AttrState))
			e.submit(e.entry(0))
		},
		"ring overrun": func(e *ringEnd) {
			for range 9 {
				silent := e.entry(0)
				silent[11] = 0
				e.submit(silent)
			}
		},
	} {
		t.Run(message, func(t *testing.T) {
			_, a, _ := ringPair(t, ringSetup{refusal: message})
			post(a)
			a.expectRefusal(13)
		})
	}
}

func TestRingsRefuseDatagrams(t *testing.T) {
	for message, at := range map[string]int{"cannot do opcode 0x8a": 3, "the long form": 24, "from no handle": 31} {
		t.Run(message, func(t *testing.T) {
			_, a, _ := ringPair(t, ringSetup{ud: true, refusal: message})
			entry := a.entry(0x0a, a.vector())
			entry[at] ^= 0x80
			a.submit(entry)
			a.expectRefusal(13)
		})
	}
}

func TestRingsRefuseReceives(t *testing.T) {
	for message, c := range map[string]struct {
		srq  bool
		post func(e *ringEnd)
	}{
		"its length is 0x0":       {false, func(e *ringEnd) { e.offer(e.pointer(0, 0)) }},
		"5 are posted, and 4 fit": {false, func(e *ringEnd) { e.received = 4; e.offer(e.pointer(0, 8)) }},
		"4 are posted, and 3 fit": {true, func(e *ringEnd) { e.received = 3; e.share(0, 1, e.pointer(0, 8)) }},
		"links to entry 4":        {true, func(e *ringEnd) { e.share(0, 4, e.pointer(0, 8)) }},
		"links to entry 0":        {true, func(e *ringEnd) { e.share(0, 0, e.pointer(0, 8)) }},
	} {
		t.Run(message, func(t *testing.T) {
			_, a, b := ringPair(t, ringSetup{srq: c.srq, refusal: message})
			c.post(b)
			a.submit(a.entry(0x0a))
			b.expectRefusal(14)
			a.expect("0014 0a000104 0000 00d0")
		})
	}
}

func TestRingsRefuseArming(t *testing.T) {
	again := func(edit func(*mlx5dv.CQRing)) func(*ringEnd) {
		return func(e *ringEnd) { e.arm(0); edit(&e.cqRing); e.cqRing.UAR.Written(0x20, 8) }
	}
	for message, arm := range map[string]func(e *ringEnd){
		"sequence number is 1 after 0": func(e *ringEnd) { e.arm(1) },
		"sequence number is 0 after 1": func(e *ringEnd) { e.arm(0); e.submit(e.entry(0)); e.arm(0); e.arm(0) },
		"consumer index is 3":          func(e *ringEnd) { e.consumed = 3; e.arm(0) },
		"are not 8 bytes at 0x20":      func(e *ringEnd) { e.cqRing.UAR.Written(0, 8) },
		"names CQ":                     again(func(r *mlx5dv.CQRing) { r.UAR.Memory[0x27]++ }),
		"write the record first":       again(func(r *mlx5dv.CQRing) { r.Record[7]++ }),
		"command 1":                    again(func(r *mlx5dv.CQRing) { r.Record[4], r.UAR.Memory[0x20] = 1, 1 }),
	} {
		t.Run(message, func(t *testing.T) {
			_, a, _ := ringPair(t, ringSetup{refusal: message})
			arm(a)
		})
	}
}

func TestRingsCQOverrun(t *testing.T) {
	_, a, _ := ringPair(t, ringSetup{refusal: "overrun: entry 16 of a ring of 16"})
	for range 17 {
		a.submit(a.entry(0))
	}
	require.Equal(t, verbs.EventCQError, (<-a.events).Type)
	a.expect("0000 00000104 0000 0000")
}
