package perf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/cperf"
	"github.com/ucxgo/ucxgo/ucp"
)

// adviseUCX adds the likely cause to the failure of a run.
func (p *Params) adviseUCX(err error) error {
	if t, _ := p.test(); err != nil && t.atomic() && p.UCXFlags&cperf.PeerErrors != 0 {
		return fmt.Errorf("%w\n  with -e, UCX cannot emulate atomics, as it must over tcp and on some adapters; leave -e out", err)
	}
	return err
}

// runUCX is [Run] against a ucx_perftest server.
func runUCX(conn net.Conn, opts ucp.Options, p *Params, out *Report) error {
	var n node
	c := startControl(conn, "server", steps{conn})
	return n.close(p.adviseUCX(c.finish(leadUCX(c, &n, opts, p, out))))
}

func leadUCX(c *control, n *node, opts ucp.Options, p *Params, out *Report) error {
	r, err := newUCXRun(c, n, opts, p, true)
	if err != nil {
		return err
	}
	if _, err := c.conn.Write(p.block(&r.test).Encode()); err != nil {
		return fmt.Errorf("lost the server: %w", err)
	}
	if err := r.connect(n); err != nil {
		return err
	}
	r.setPercentile(out.rank())
	out.begin(r.side, p)
	if err := r.warmUp(); err != nil {
		return err
	}
	before := n.worker.Stats()
	result, err := r.round(p.Iterations, out.progress)
	if err != nil {
		return err
	}
	if err := r.end(); err != nil {
		return err
	}
	return out.end(result, r.allocations, &before, &r.stats)
}

// ServeUCX is [Serve] for a ucx_perftest client. Since that does not say how its operations
// travel, a line on notes does.
func ServeUCX(conn net.Conn, opts ucp.Options, notes io.Writer, accepted func(Params)) error {
	from, err := identify(conn)
	if err != nil {
		return err
	}
	p, err := from.askedFor()
	if err != nil {
		return from.turnAway(err)
	}
	accepted(p)
	var n node
	c := startControl(from, "client", steps{conn})
	return n.close(p.adviseUCX(c.finish(followUCX(c, &n, opts, &p, notes))))
}

func (c *caller) askedFor() (Params, error) {
	switch {
	case c.framed, c.client == cperf.Ucxgo:
		return Params{}, errBothUcxgo
	case c.client == cperf.Before120:
		return Params{}, fmt.Errorf("%w: it is 1.19 or older", cperf.ErrRelease)
	case c.client == cperf.Release120:
		return Params{}, fmt.Errorf("%w: it is 1.20", cperf.ErrRelease)
	}
	block, err := cperf.ReadBlock(c)
	if err != nil {
		return Params{}, err
	}
	return paramsOf(&block)
}

var errBothUcxgo = errors.New("client and server are both ucxgo, and --ucx is for a ucx_perftest on the other side; leave it out on both")

func followUCX(c *control, n *node, opts ucp.Options, p *Params, notes io.Writer) error {
	r, err := newUCXRun(c, n, opts, p, false)
	if err != nil {
		return err
	}
	if err := r.connect(n); err != nil {
		return err
	}
	noteServed(notes, r.side)
	if err := r.warmUp(); err != nil {
		return err
	}
	if _, err := r.round(p.Iterations, func(sample) {}); err != nil {
		return err
	}
	return r.end()
}

// ucxRun is a side whose peer is ucx_perftest.
type ucxRun struct {
	*side
	params *Params
	region ucp.CRegion // of exposed
	// patience is how long the peer may be silent, or the iterations stand still.
	patience time.Duration
	// interrupt ends the side's context, and leaves the control connection up.
	interrupt context.CancelCauseFunc
	// ignoreEnd keeps the end of the endpoint from failing the run.
	ignoreEnd func()
	stats     ucp.Stats // after the iterations of the latest round
}

// ucxPatience is enough for C to open many adapters and GPUs. Tests shorten it.
var ucxPatience = 20 * time.Second

// slowestRate is the number of bytes in a window for which a run gets a second more of patience.
const slowestRate = 10 << 20

func newUCXRun(c *control, n *node, opts ucp.Options, p *Params, client bool) (*ucxRun, error) {
	if err := n.open(opts, p); err != nil {
		return nil, err
	}
	s, exposed, err := newSide(c, n, p, client)
	if err != nil {
		return nil, err
	}
	inFlight := time.Duration(p.Size*uint64(s.window)/slowestRate) * time.Second
	r := &ucxRun{side: s, params: p, region: exposed.ExportC(), patience: ucxPatience + inFlight}
	r.worker = n.worker
	r.ctx, r.interrupt = context.WithCancelCause(c.ctx)
	return r, nil
}

// connect returns once the endpoint is wired up and the test is prepared.
func (r *ucxRun) connect(n *node) error {
	offer, err := r.exchangeOffers()
	if err != nil {
		return err
	}
	if r.ep, err = r.worker.Connect(r.ctx, offer.Address); err != nil {
		return err
	}
	n.cPeer = r.ep
	r.ignoreEnd = r.control.failWith(r.ep)
	if !r.test.Messages() {
		peer := ucp.CRegion{Address: offer.Buffer, Length: uint64(r.size), Access: ucp.RemoteRead | ucp.RemoteWrite, Key: offer.Key}
		if r.remote, err = r.ep.ImportC(peer); err != nil {
			return err
		}
	}
	// Once before the status, where C still reads the socket and so hears of a refusal.
	if err := r.explain(); err != nil {
		return err
	}
	if r.test.pingPong && !r.test.Messages() && !r.plan.Emulated && !r.client && r.params.Spin == "never" {
		return errors.New("the client has -E sleep: in ucp_put_lat our puts by RDMA would not wake it")
	}
	if _, err := r.control.take(cperf.Step{Kind: cperf.KindStatus}, r.patience); err != nil {
		return err
	}
	if err := r.ep.Flush(r.ctx); err != nil {
		err = fmt.Errorf("connect to the %s's worker: %w", r.control.peer, cmp.Or(context.Cause(r.ctx), err))
		if r.client && r.params.UCXFlags&cperf.PeerErrors == 0 {
			err = fmt.Errorf("%w\n  if the server has -e, give it here too", err)
		}
		return err
	}
	if err := r.explain(); err != nil {
		return err
	}
	r.peerEmulates = r.plan.Emulated
	r.side.round = r.test.prepare(r.side)
	return nil
}

func (r *ucxRun) exchangeOffers() (cperf.Step, error) {
	ours := cperf.Step{Kind: cperf.KindOffer, Address: r.worker.Address(), Buffer: r.region.Address}
	if !r.test.Messages() {
		ours.Key = r.region.Key
	}
	if size := len(ours.Address) + len(ours.Key); size > cperf.MaxOffered {
		return cperf.Step{}, fmt.Errorf("our address and key have %d bytes, and ucx_perftest takes %d; choose fewer devices with UCX_NET_DEVICES",
			size, cperf.MaxOffered)
	}
	theirs, err := r.control.take(ours, r.patience)
	if err != nil && r.client && !errors.Is(err, errPeerFailed) {
		err = fmt.Errorf("%w\n  --ucx needs a ucx_perftest 1.22 as the server. If it is one, its output says what failed; an older one says \"missing test name\"", err)
	}
	return theirs, err
}

// end sees the peer off.
func (r *ucxRun) end() error {
	r.ignoreEnd()
	if err := r.barriers(2); err != nil {
		return err
	}
	// C hangs up once it has destroyed its worker, which then does not see ours go.
	if _, err := r.control.receive(kind(cperf.KindOffer), hangUpTimeout); err == nil {
		return fmt.Errorf("the %s has -b, and goes on to another run: --ucx takes part in only one", r.control.peer)
	}
	return nil
}
