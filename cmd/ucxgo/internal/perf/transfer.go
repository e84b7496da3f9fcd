package perf

import (
	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cpu"
	"github.com/ucxgo/ucxgo/ucp"
)

// preparePingPong bounces a put between the sides. Each polls the last byte of
// its buffer for the next sequence number, and reads nothing else.
func preparePingPong(s *side) round {
	if s.verify {
		return (&verifier{side: s}).pingPong
	}
	out, in := &s.local[s.size-1], &s.exposed[s.size-1]
	return func(n uint64) error {
		for range n {
			s.sequence++
			sequence := s.sequence
			*out = sequence
			if !s.first {
				if err := s.await(in, sequence); err != nil {
					return err
				}
			}
			if err := s.remote.Put(s.ctx, 0, s.local); err != nil {
				return err
			}
			if s.first {
				if err := s.await(in, sequence); err != nil {
					return err
				}
			}
			if err := s.meter.tick(); err != nil {
				return err
			}
		}
		return nil
	}
}

// prepareStream has the client put or get, with the server taking no part.
func prepareStream(s *side) round {
	st := &stream{side: s, get: s.test.op == ucp.OpGet, requests: make([]ucp.Request, s.window)}
	switch {
	case s.verify:
		st.stride = s.size
		return (&verifier{side: s}).stream(st)
	case s.client && s.post:
		return st.posted
	case s.client:
		return st.run
	}
	return idle
}

type stream struct {
	*side
	get      bool
	requests []ucp.Request
	stride   int // between the payloads of a window; 0 if all use one buffer
}

// run returns when n operations have completed.
func (s *stream) run(n uint64) (err error) {
	if s.window == 1 {
		return s.oneByOne(n)
	}
	slot, half := 0, s.window/2
	for i := range n {
		// A full window waits for its older half, so that the next half can leave as a burst.
		if i >= uint64(s.window) && (slot == 0 || slot == half) {
			older := s.requests[half:]
			if slot == 0 {
				older = s.requests[:half]
			}
			if err = s.reap(older); err != nil {
				return err
			}
		}
		request := &s.requests[slot]
		at := slot * s.stride
		if s.get {
			*request, err = s.remote.StartGet(uint64(at), s.local[at:at+s.size])
		} else {
			*request, err = s.remote.StartPut(uint64(at), s.local[at:at+s.size])
		}
		if err == nil && s.meter.record(cpu.Ticks()) {
			err = s.meter.check()
		}
		if err != nil {
			return err
		}
		if slot++; slot == s.window {
			slot = 0
		}
	}
	return s.reap(s.requests)
}

// reap waits for those of requests that are out.
func (s *stream) reap(requests []ucp.Request) error {
	for i, request := range requests {
		if request == (ucp.Request{}) {
			continue
		}
		requests[i] = ucp.Request{}
		if err := request.Wait(s.ctx); err != nil {
			return err
		}
	}
	return nil
}

// posted leaves its puts to the flush at the end of the round.
func (s *stream) posted(n uint64) (err error) {
	for ; n > 0 && err == nil; n-- {
		err = s.remote.PostPut(s.ctx, 0, s.local)
		if err == nil && s.meter.record(cpu.Ticks()) {
			err = s.meter.check()
		}
	}
	return err
}

func (s *stream) oneByOne(n uint64) (err error) {
	for ; n > 0 && err == nil; n-- {
		if s.get {
			err = s.remote.Get(s.ctx, 0, s.local)
		} else {
			err = s.remote.Put(s.ctx, 0, s.local)
		}
		if err == nil && s.meter.record(cpu.Ticks()) {
			err = s.meter.check()
		}
	}
	return err
}
