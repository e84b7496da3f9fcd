package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	transferSize    = 64 << 10 // more than a put or get may stage
	transferTimeout = 15 * time.Second

	requestTag, replyTag = 1, 2
)

// The patterns of a transfer.
const (
	initial byte = iota
	written
	message
)

// trial is what the owner of a region tells the initiator.
type trial struct {
	Lane         string // transport/device
	TLS, Devices string
	RMA          bool // the transport claims it
	Address, Key []byte
}

// outcome is the initiator's answer. Both are empty if all went well.
type outcome struct {
	NoRMA string // why the claimed RMA would need emulation
	Err   string
}

func (e *exam) checkTransfers(ctx context.Context) {
	triedTCP := false
	for _, r := range e.inventory.Resources {
		if r.Name == "tcp" {
			if r.Device != "lo" {
				e.note("tcp/"+r.Device, "usable; tcp is tried only on lo")
			}
			if triedTCP {
				continue
			}
			r.Device, triedTCP = "lo", true
		}
		if ctx.Err() == nil {
			e.checkTransfer(ctx, &r)
		}
	}
}

func (e *exam) checkTransfer(ctx context.Context, r *uct.Resource) {
	t := e.plan(r)
	apart := e.Peer != nil && r.Name != "self"
	result, err := e.own(ctx, t, apart)
	where := "within one process"
	if apart {
		where = "between two processes"
	}
	fix := "remove that cause, or " + doWithout(r.Name)
	switch {
	case result.Err != "" || err != nil:
		problem := cmp.Or(result.Err, fmt.Sprint(err))
		if strings.Contains(problem, spentShare) {
			fix = enlargeShare
		} else if slices.Contains(rdmaNames(), r.Name) {
			fix = "check that the fabric carries this UCX_IB_SL and that the GID's link is up, or " + doWithout(r.Name)
		}
		e.fail(t.Lane, "transfer: "+problem, fix)
	case result.NoRMA != "" && r.Name == "cma":
		e.fail(t.Lane, "cma permission: "+result.NoRMA,
			"set UCX_CMA_ALLOW_PTRACE=y where kernel.yama.ptrace_scope is 1, or grant CAP_SYS_PTRACE, or "+doWithout(r.Name))
	case result.NoRMA != "":
		e.fail(t.Lane, "RMA: "+result.NoRMA, fix)
	case t.RMA:
		e.pass(t.Lane, "messages, put and get verified "+where+"; RMA without emulation")
	default:
		e.pass(t.Lane, "messages verified "+where+"; RMA only by emulation")
	}
}

// plan leaves only r to carry data, and what it needs for its wireup.
func (e *exam) plan(r *uct.Resource) *trial {
	t := &trial{Lane: r.Name + "/" + r.Device, TLS: `\` + r.Name, Devices: "lo", RMA: r.Caps.HasRMA()}
	if r.Caps.Network && r.Device != "lo" {
		t.Devices += "," + r.Device
	}
	if r.Caps.Paired {
		// One is enough, and each locks memory.
		helpers := slices.DeleteFunc(slices.Clone(e.inventory.Resources), func(h uct.Resource) bool {
			return h.Caps.Paired || h.Name == "self" || h.Caps.Network && h.Name != "tcp" && h.Device != r.Device
		})
		if len(helpers) > 0 {
			i := slices.IndexFunc(helpers, func(h uct.Resource) bool { return h.Device == r.Device })
			t.TLS += `,\` + helpers[max(i, 0)].Name + ":aux"
		}
	}
	return t
}

// onWorker calls use with a worker that has only the trial's transports.
func (p *Patient) onWorker(t *trial, use func(*ucp.Context, *ucp.Worker) error) error {
	c, err := ucp.NewContext(p.options(
		config.Firm("TLS", t.TLS), config.Firm("NET_DEVICES", t.Devices), config.Soft("PEER_TIMEOUT", "5s")))
	if err != nil {
		return err
	}
	w, err := c.NewWorker(ucp.WorkerOptions{})
	if err == nil {
		err = use(c, w)
	}
	return cmp.Or(err, c.Close())
}

// own lends a region to the initiator. That is the child, because Yama lets a
// process reach its children but, as between ranks, not the other way round.
func (e *exam) own(ctx context.Context, t *trial, apart bool) (result outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	err = e.onWorker(t, func(c *ucp.Context, w *ucp.Worker) error {
		region, err := c.Alloc(transferSize, ucp.RemoteRead|ucp.RemoteWrite)
		if err != nil {
			return err
		}
		copy(region.Bytes(), pattern(initial))
		t.Address, t.Key = w.Address(), region.Export()
		answered := make(chan error, 1)
		go func() { answered <- answer(ctx, w, region.Bytes()) }()
		if apart {
			result, err = e.delegate(ctx, t)
		} else {
			result = t.initiate(ctx, w)
		}
		cancel()
		<-answered // the initiator has judged the answer
		return err
	})
	return result, err
}

// answer returns the request, and the region as our own CPU reads it.
func answer(ctx context.Context, w *ucp.Worker, region []byte) error {
	request, err := w.ClaimTag(ctx, requestTag, ucp.ExactMask)
	if err != nil {
		return err
	}
	echo := make([]byte, transferSize)
	if err := request.Read(ctx, echo); err != nil {
		return err
	}
	return request.From.SendTag(ctx, replyTag, slices.Concat(echo, region))
}

func (e *exam) delegate(ctx context.Context, t *trial) (result outcome, err error) {
	peer, err := e.Peer(ctx)
	if err != nil {
		return result, err
	}
	input, err := json.Marshal(t)
	if err != nil {
		return result, err
	}
	var stderr strings.Builder
	peer.Stdin, peer.Stderr = bytes.NewReader(input), &stderr
	output, err := peer.Output()
	if err != nil {
		return result, fmt.Errorf("the second process failed: %w %s", cmp.Or(ctx.Err(), err), strings.TrimSpace(stderr.String()))
	}
	return result, json.Unmarshal(output, &result)
}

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
	switch {
	case errors.Is(err, ucs.ErrNoZeroCopy):
		return outcome{NoRMA: brief(err)}
	case err != nil:
		return outcome{Err: brief(err)}
	}
	return outcome{}
}

// brief drops the reasons that only repeat the trial's own settings.
func brief(err error) string {
	ours := func(reason string) bool {
		return strings.Contains(reason, "left out by") || strings.Contains(reason, "AllowEmulation")
	}
	reasons := strings.Split(err.Error(), "; ")
	return strings.Join(slices.Concat(reasons[:1], slices.DeleteFunc(reasons[1:], ours)), "; ")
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
	if err := remote.Put(ctx, 0, pattern(written)); err != nil {
		return err
	}
	return ep.Flush(ctx)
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
