package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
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
	Atomics      bool // likewise, for an add and a compare-swap of 8 bytes
	Address, Key []byte
}

// outcome is the initiator's answer. Fault is nil if all went well.
type outcome struct {
	Fault *fault
	NoRMA bool // the fault is that the claimed RMA would need emulation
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
	if result.Fault == nil && err != nil {
		result.Fault = faultOf(err)
	}
	switch f := result.Fault; {
	case result.NoRMA:
		e.blame(t.Lane, f.orElse("RMA", removeCause(r.Name)))
	case f != nil && r.Caps.Adapter:
		e.blame(t.Lane, f.orElse("transfer", "check that the fabric carries this UCX_IB_SL and that the GID's link is up, or "+doWithout(r.Name)))
	case f != nil:
		e.blame(t.Lane, f.orElse("transfer", removeCause(r.Name)))
	case t.RMA && t.Atomics:
		e.pass(t.Lane, "messages, put, get and atomics verified "+where+"; RMA without emulation")
	case t.RMA:
		e.pass(t.Lane, "messages, put and get verified "+where+"; RMA without emulation")
	default:
		e.pass(t.Lane, "messages verified "+where+"; RMA only by emulation")
	}
}

// plan leaves only r to carry data, and what it needs for its wireup.
func (e *exam) plan(r *uct.Resource) *trial {
	t := &trial{Lane: r.Name + "/" + r.Device, TLS: `\` + r.Name, Devices: "lo", RMA: r.Caps.HasRMA()}
	const tried = 1<<uct.AtomicAdd | 1<<uct.AtomicCompareSwap
	t.Atomics = r.Caps.Atomic64&tried == tried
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
