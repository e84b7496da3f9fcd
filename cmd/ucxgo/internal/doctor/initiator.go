package doctor

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// Initiate is the second process of a transfer, on its standard input and output.
func Initiate(stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), transferTimeout)
	defer cancel()
	var t trial
	if err := json.NewDecoder(stdin).Decode(&t); err != nil {
		return err
	}
	return new(Patient).onWorker(&t, func(_ *ucp.Context, w *ucp.Worker) error {
		return json.NewEncoder(stdout).Encode(t.initiate(ctx, w))
	})
}

func (t *trial) initiate(ctx context.Context, w *ucp.Worker) outcome {
	ep, err := w.Connect(ctx, t.Address)
	want := initial
	if err == nil && t.RMA {
		err, want = t.access(ctx, ep), written
	}
	if err == nil {
		err = t.converse(ctx, w, ep, want)
	}
	if err == nil {
		return outcome{}
	}
	f := faultOf(err)
	f.Problem, _, _ = strings.Cut(f.Problem, "\n") // the rest follows from the trial's own settings
	return outcome{Fault: f, NoRMA: errors.Is(err, ucs.ErrNoZeroCopy)}
}

// access reads the region and overwrites it. The worker forbids emulation.
func (t *trial) access(ctx context.Context, ep *ucp.Endpoint) error {
	remote, err := ep.Import(ctx, t.Key)
	if err != nil {
		return err
	}
	got := make([]byte, transferSize)
	if err := remote.Get(ctx, 0, got); err != nil {
		return err
	}
	if err := cmp.Or(verify("get", got, initial), t.onLane(remote.Explain(ucp.OpGet, got))); err != nil {
		return err
	}
	if t.Atomics {
		if err := tryAtomics(ctx, remote); err != nil {
			return err
		}
	}
	if err := remote.Put(ctx, 0, pattern(written)); err != nil {
		return err
	}
	return ep.Flush(ctx)
}

// tryAtomics changes the region's first word, and checks each old value.
func tryAtomics(ctx context.Context, remote *ucp.Remote) error {
	const delta = 0x0102030405060708
	first := binary.NativeEndian.Uint64(pattern(initial))
	old, err := remote.FetchAdd64(ctx, 0, delta)
	if err != nil {
		return err
	}
	sum, err := remote.CompareSwap64(ctx, 0, first+delta, first)
	if err == nil && (old != first || sum != first+delta) {
		return fmt.Errorf("the atomics return %#x and %#x, and should return %#x and %#x", old, sum, first, first+delta)
	}
	return err
}

func (t *trial) converse(ctx context.Context, w *ucp.Worker, ep *ucp.Endpoint, region byte) error {
	if err := t.onLane(ep.ExplainSend(nil)); err != nil {
		return err
	}
	if err := ep.SendTag(ctx, requestTag, pattern(message)); err != nil {
		return err
	}
	reply := make([]byte, 2*transferSize)
	if _, err := w.RecvTag(ctx, replyTag, ucp.ExactMask, reply); err != nil {
		return err
	}
	return cmp.Or(verify("message", reply[:transferSize], message), verify("owner's memory", reply[transferSize:], region))
}

// onLane keeps one transport from getting the credit for another's work.
func (t *trial) onLane(plan ucp.Plan, err error) error {
	if err == nil && !slices.Equal(plan.Lanes, []string{t.Lane}) {
		return fmt.Errorf("the data takes %s", strings.Join(plan.Lanes, " and "))
	}
	return err
}

func pattern(kind byte) []byte {
	data := make([]byte, transferSize)
	_, _ = rand.NewChaCha8([32]byte{kind}).Read(data) // never fails
	return data
}

func verify(what string, got []byte, kind byte) error {
	for i, want := range pattern(kind) {
		if got[i] != want {
			return fmt.Errorf("the %s has %#02x at byte %d, and should have %#02x", what, got[i], i, want)
		}
	}
	return nil
}
