package perf

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVerifyCatchesMisplacedBytes(t *testing.T) {
	// A side whose window on its buffer has slipped by a byte sees every
	// transfer complete, with the wrong data.
	slip := func(s *side) { s.exposed = s.exposed[1 : len(s.exposed)+1] }
	for name, c := range map[string]struct {
		test   string
		damage func(pair)
		want   string
	}{
		"put":  {"ucp_put_bw", func(p pair) { slip(p.server) }, "the server failed: verification failed: byte 0 of payload 100 "},
		"get":  {"ucp_get", func(p pair) { slip(p.server) }, "verification failed: byte 0 of payload 100 "},
		"ping": {"ucp_put_lat", func(p pair) { slip(p.server) }, "the server failed: verification failed: byte 0 of payload 100 "},
		"pong": {"ucp_put_lat", func(p pair) { slip(p.client) }, "verification failed: byte 0 of payload 100 "},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, Params{Test: c.test, Size: 1001, Window: 8, Verify: true})
			require.NoError(t, p.play(100))
			c.damage(p)
			assert.ErrorContains(t, p.play(100), c.want)
		})
	}
}

func TestVerifyCatchesOneBitInTheLastPayload(t *testing.T) {
	p := newPair(t, Params{Test: "ucp_put_bw", Size: 1001, Window: 8, Verify: true})
	honest, last := p.server.round, &p.server.exposed[8*1001-1]
	p.server.round = func(n uint64) error {
		if err := p.server.await(p.server.bellIn, 1); err != nil { // the batch has landed
			return err
		}
		*last ^= 0x10
		return honest(n)
	}
	assert.ErrorContains(t, p.play(8), "verification failed: byte 1000 of payload 7 ")
}

func TestVerifyCatchesWrongAtomics(t *testing.T) {
	for _, test := range Tests() {
		if !test.atomic() {
			continue
		}
		for _, params := range []Params{{Size: 8, Window: 1}, {Size: 4, Window: 5}} {
			params.Test, params.Verify = test.Name, true
			t.Run(test.Name, func(t *testing.T) {
				p := newPair(t, params)
				require.NoError(t, p.play(100))
				p.server.exposed[3] ^= 0x80
				require.ErrorContains(t, p.play(100), "verification failed: operation 100 fetched")

				p = newPair(t, params)
				honest := p.server.audit
				p.server.audit = func() error {
					p.server.exposed[len(p.server.exposed)-1] ^= 1
					return honest()
				}
				require.ErrorContains(t, p.play(100), "the server failed: verification failed: after 100 operations")
			})
		}
	}
}

func TestVerifyCatchesAWrongMessage(t *testing.T) {
	for _, name := range []string{"tag_lat", "tag_bw", "ucp_am_bw", "stream_bw"} {
		p := newPair(t, Params{Test: name, Size: 1001, Verify: true})
		require.NoError(t, p.play(100))
		p.client.round = prepareMessages(p.client) // which starts its count afresh
		assert.ErrorContains(t, p.play(100), "verification failed: byte 0 of message 100 ", name)
	}
}
