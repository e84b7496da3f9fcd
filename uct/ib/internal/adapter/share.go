package adapter

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// QueuePairs is the [uct.Usage.Kind] of QPs.
const QueuePairs = "queue pairs"

// share counts one kind of object, and keeps it to this rank's part of the device.
type share struct {
	ranks int
	mu    sync.Mutex
	usage uct.Usage
}

func (d *Device) newShare(kind string, limit int) *share {
	ranks := max(d.env.RanksOnNode, 1)
	// Where the ranks outnumber the limit, the device itself has the last word.
	return &share{ranks: ranks, usage: uct.Usage{Device: d.Name, Kind: kind, Limit: limit, Share: max(limit/ranks, 1)}}
}

// Usage implements [uct.Limited].
func (d *Device) Usage() []uct.Usage { return []uct.Usage{d.qps.read(), d.cqs.read()} }

func (s *share) read() uct.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage
}

// take counts one more object. Its error is short, since a peer may be told it.
func (s *share) take() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usage.Used >= s.usage.Share {
		return cause.Errorf(cause.Share, "%w: %v; ranks on the node: %d (UCX_NUM_PPN overrides that)", ucs.ErrLimit, s.usage, s.ranks)
	}
	s.usage.Used++
	return nil
}

func (s *share) giveBack() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usage.Used--
}

// refused undoes a take whose object the device would not make. Other processes
// may have used the device up, so the figures come first then.
func (s *share) refused(op string, err error) error {
	s.giveBack()
	if errors.Is(err, syscall.ENOMEM) {
		op = fmt.Sprintf("%v: %s", s.read(), op)
	}
	return Limit(op, err)
}
