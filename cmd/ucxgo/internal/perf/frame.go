package perf

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
)

const (
	// magic opens every frame. Its last byte is the protocol's version.
	magic    = "ucxgopt2"
	maxFrame = 256 << 10
	// minHello is more than a ucx_perftest server waits for, so that it hangs up at once.
	minHello = 1 << 10
)

var errForeign = errors.New("it does not speak this version of ucxgo perftest's protocol")

type kind string

// The messages, in order. The client sends each first, and the server answers
// with the same kind.
const (
	kindHello   kind = "hello" // Params, from the client
	kindOffer   kind = "offer" // Address and Key
	kindPlan    kind = "plan"  // Emulated
	kindRound   kind = "round" // Iterations; with none, the run is over
	kindDone    kind = "done"  // ends a round; Allocations, from the server
	kindFailure kind = "failure"
)

type message struct {
	Kind        kind
	Params      Params `json:",omitzero"`
	Address     []byte `json:",omitzero"`
	Key         []byte `json:",omitzero"`
	Emulated    bool   `json:",omitzero"`
	Iterations  uint64 `json:",omitzero"`
	Allocations uint64 `json:",omitzero"`
	Failure     string `json:",omitzero"`

	mallocs uint64 // the receiver's count when the message came, before decoding added to it

	step cperf.Step // all but the kind, to or from ucx_perftest
}

// frames is the framing of our own protocol.
type frames struct{}

func (frames) read(r *bufio.Reader) (message, error) { return readFrame(r) }
func (frames) write(w io.Writer, m *message) error   { return writeFrame(w, m) }

// writeFrame writes the magic, a big-endian 32-bit length, and m as JSON.
func writeFrame(w io.Writer, m *message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if m.Kind == kindHello {
		body = fmt.Appendf(nil, "%-*s", minHello, body)
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32([]byte(magic), uint32(len(body))), body...))
	return err
}

func readFrame(r io.Reader) (m message, err error) {
	var head [len(magic) + 4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return m, err
	}
	size := binary.BigEndian.Uint32(head[len(magic):])
	if string(head[:len(magic)]) != magic || size > maxFrame {
		return m, errForeign
	}
	var body bytes.Buffer // grows with what comes, not with what is announced
	if _, err := io.CopyN(&body, r, int64(size)); err != nil {
		return m, err
	}
	if json.Unmarshal(body.Bytes(), &m) != nil {
		return message{}, errForeign
	}
	return m, nil
}
