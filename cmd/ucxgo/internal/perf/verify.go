package perf

import (
	"errors"
	"fmt"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
)

var errCorrupt = errors.New("verification failed")

// verifier plays put and get rounds in batches of up to one window. The source
// fills its buffer with a new generation of the pattern, and the destination's
// own CPU checks it. The sides take turns by putting a counter, the bell, just
// past the payloads: a payload's last byte need not be the last to land.
type verifier struct {
	*side
	generation uint8
	checked    uint64 // iterations, those of the warm-up included
	heard      byte
}

// ring tells the peer that this side is done with both of their buffers.
func (v *verifier) ring() error {
	if err := v.ep.Flush(v.ctx); err != nil {
		return err
	}
	v.bellOut[0]++
	race.Sync()
	return v.remote.Put(v.ctx, uint64(len(v.local)), v.bellOut)
}

func (v *verifier) listen() error {
	v.heard++
	err := v.await(v.bellIn, v.heard)
	race.Sync()
	return err
}

func (v *verifier) check(batch []byte) error {
	if at, want := mismatch(batch, v.generation); at >= 0 {
		return fmt.Errorf("%w: byte %d of payload %d is %#02x, not %#02x",
			errCorrupt, at%v.size, v.checked+uint64(at/v.size), batch[at], want)
	}
	v.checked += uint64(len(batch) / v.size)
	return nil
}

// send has put write the first size bytes of local, and hands them to the peer.
func (v *verifier) send(size int, put func() error) error {
	fill(v.local[:size], v.generation)
	if err := put(); err != nil {
		return err
	}
	return v.ring()
}

// receive is the peer's half of send.
func (v *verifier) receive(size int) error {
	if err := v.listen(); err != nil {
		return err
	}
	return v.check(v.exposed[:size])
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) pingPong(n uint64) error {
	put := func() error { return v.remote.Put(v.ctx, 0, v.local) }
	first := func() error { return v.send(v.size, put) }
	second := func() error { return v.receive(v.size) }
	if !v.client {
		first, second = second, first
	}
	for range n {
		v.generation++
		if err := inTurn(first, second, v.meter.tick); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) stream(st *stream) round {
	return func(n uint64) error {
		for n > 0 {
			count := min(n, uint64(v.window))
			if err := v.batch(st, count); err != nil {
				return err
			}
			n -= count
		}
		return nil
	}
}

func (v *verifier) batch(st *stream, count uint64) error {
	v.generation++
	size := int(count) * v.size
	transfer := func() error { return st.run(count) }
	switch {
	case st.get && v.client:
		return inTurn(v.listen, transfer, v.ring, func() error { return v.check(v.local[:size]) })
	case st.get:
		fill(v.exposed[:size], v.generation)
		return inTurn(v.ring, v.listen)
	case v.client:
		return inTurn(func() error { return v.send(size, transfer) }, v.listen)
	default:
		return inTurn(func() error { return v.receive(size) }, v.ring)
	}
}
