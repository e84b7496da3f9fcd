package perf

import (
	"bytes"
	"encoding/binary"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/ucp"
)

func TestDamagedFramesAreRefused(t *testing.T) {
	frame := []byte("ucxgopt2\x00\x00\x00\x1f" + `{"Kind":"round","Iterations":5}`)
	m, err := readFrame(bytes.NewReader(frame))
	require.NoError(t, err)
	assert.Equal(t, message{Kind: kindRound, Iterations: 5}, m)

	for size := range frame {
		_, err := readFrame(bytes.NewReader(frame[:size]))
		require.Error(t, err, size)
	}
	for _, bad := range []string{
		"ucxgopt1\x00\x00\x00\x02{}",
		"ucxgopt2\xff\xff\xff\xff",
		"ucxgopt2\x00\x00\x00\x01{",
		"ucxgopt2\x00\x00\x00\x11" + `{"Iterations":-1}`,
	} {
		_, err := readFrame(bytes.NewReader([]byte(bad)))
		require.ErrorIs(t, err, errForeign, bad)
	}
}

func TestServerRefusesABadClient(t *testing.T) {
	good := Params{Test: "ucp_put_lat", Size: 8, Iterations: 1, Memory: MemoryHeap}
	with := func(change func(*Params)) Params {
		p := good
		change(&p)
		return p
	}
	for want, client := range map[string]struct {
		params Params
		next   message
	}{
		"too large":                      {params: with(func(p *Params) { p.Size = 1 << 63 })},
		"-O must be":                     {params: with(func(p *Params) { p.Window = 1 << 40 })},
		"unknown test":                   {params: with(func(p *Params) { p.Test = "tag" })},
		`"round" in place of "offer"`:    {good, message{Kind: kindRound}},
		"invalid argument":               {good, message{Kind: kindOffer, Address: []byte("junk")}},
		`the client failed: a\x1b[2J\nb`: {good, message{Kind: kindFailure, Failure: "a\x1b[2J\nb"}},
	} {
		near, far := net.Pipe()
		served := make(chan error)
		go func() { served <- Serve(far, ucp.Options{}, func(Params) {}) }()
		c := newControl(near, "server")
		_, err := c.ask(message{Kind: kindHello, Params: client.params}, helloTimeout)
		require.NoError(t, err, want)
		if client.next.Kind != "" {
			require.NoError(t, c.send(client.next), want)
		}
		if client.next.Kind == kindOffer {
			_, err := c.receive(kindOffer, answerTimeout)
			require.NoError(t, err)
			require.NoError(t, c.send(message{Kind: kindPlan}))
		}
		<-c.ctx.Done()
		require.NoError(t, c.finish(nil))
		require.ErrorContains(t, <-served, want)
	}
}

func TestAPeersTextCannotSteerTheTerminal(t *testing.T) {
	const steering = "\x1b[2J\r\nforged\u202e"
	errs := []error{(&Params{Test: steering}).Check(), (&Params{Test: "ucp_get", Size: 1, Iterations: 1, Memory: steering}).Check()}
	for _, m := range []message{{Kind: kindFailure, Failure: steering}, {Kind: steering}} {
		near, far := net.Pipe()
		c := newControl(near, "server")
		require.NoError(t, writeFrame(far, &m))
		require.NoError(t, far.Close())
		_, err := c.receive(kindHello, 0)
		errs = append(errs, c.finish(err))
	}
	for _, err := range errs {
		require.ErrorContains(t, err, "forged")
		require.Regexp(t, "^[ -~]*$", err.Error())
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte(`{"Kind":"hello","Params":{"Test":"ucp_get","Size":8,"Iterations":1,"Memory":"\u001b"}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, frame := range [][]byte{body, append(binary.BigEndian.AppendUint32([]byte(magic), uint32(len(body))), body...)} {
			if m, err := readFrame(bytes.NewReader(frame)); err == nil {
				if err := m.Params.Check(); err != nil {
					require.Equal(t, terminal.Printable(err.Error()), err.Error())
				}
			}
		}
	})
}
