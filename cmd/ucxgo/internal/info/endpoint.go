package info

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"strings"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// largest is the greatest size that is shown. A region of it fits the usual limit on locked memory.
const largest = 2 << 20

// Endpoint connects a worker to a peer in this process, and says how each operation would
// travel. With nil the peer is the worker itself.
func Endpoint(own ucp.Options, peer *ucp.Options) (text string, err error) {
	near, worker, err := open(own)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, near.Close()) }()
	far, target := near, worker
	if peer != nil {
		if far, target, err = open(*peer); err != nil {
			return "", err
		}
		defer func() { err = errors.Join(err, far.Close()) }()
	}
	region, err := far.Alloc(largest, ucp.RemoteRead|ucp.RemoteWrite)
	if err != nil {
		return "", err
	}
	ep, err := worker.Connect(context.Background(), target.Address())
	if err != nil {
		return "", err
	}
	remote, err := ep.Import(context.Background(), region.Export())
	if err != nil {
		return "", err
	}
	return describe(ep, remote)
}

func open(o ucp.Options) (*ucp.Context, *ucp.Worker, error) {
	o.AllowEmulation = true
	c, err := ucp.NewContext(o)
	if err != nil {
		return nil, nil, err
	}
	w, err := c.NewWorker(ucp.WorkerOptions{})
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	return c, w, nil
}

func describe(ep *ucp.Endpoint, remote *ucp.Remote) (_ string, failure error) {
	var text strings.Builder
	text.WriteString("Endpoint, from a slice on the heap to memory from Alloc:\n")
	buf := make([]byte, largest)
	rows := func(name string, from, to int, explain func([]byte) (ucp.Plan, error)) {
		at := func(size int) string {
			plan, err := explain(buf[:size])
			if err != nil && !errors.Is(err, ucs.ErrNoZeroCopy) {
				failure = err
			}
			return plan.String()
		}
		for from <= to {
			plan := at(from)
			next := from + sort.Search(to+1-from, func(n int) bool { return at(from+n) != plan })
			fmt.Fprintf(&text, "  %-13s %-17s %s\n", name, span(from, next-1), plan)
			from = next
		}
	}
	rma := func(op ucp.Op, from, to int) {
		rows(op.String(), from, to, func(local []byte) (ucp.Plan, error) { return remote.Explain(op, local) })
	}
	rows("send", 0, largest, ep.ExplainSend)
	rma(ucp.OpPut, 1, largest)
	rma(ucp.OpGet, 1, largest)
	for _, op := range []ucp.Op{ucp.OpAdd, ucp.OpSwap, ucp.OpCompareSwap} {
		rma(op, 4, 4)
		rma(op, 8, 8)
	}
	return text.String(), failure
}

func span(from, to int) string {
	if from == to {
		return fmt.Sprint(from)
	}
	return fmt.Sprint(from, "..", to)
}
