package sm

import (
	"fmt"
	"sync"
	"time"

	"github.com/ucxgo/ucxgo/internal/cpu/race"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

// cmaDomain cannot stop a peer's system call, so it waits for it. An initiator
// says that it is busy on a region and then checks the guard and the socket. We
// clear the guard or end the socket, and then check who is busy. So one side
// always sees the other.
type cmaDomain struct {
	registry
	clock    ucs.Clock
	filtered error // why we cannot initiate; peers still reach our regions

	initiatorsMu sync.Mutex
	initiators   map[*link.Shared]bool // peers that know an address: are they connected?
}

func (d *cmaDomain) Register(r uct.Region) (uct.Registration, error) {
	if r.Type != uct.HostMemory {
		return nil, fmt.Errorf("%w: cma serves only host memory", ucs.ErrUnsupported)
	}
	added, err := d.add(r, nil)
	if err != nil {
		return nil, err
	}
	return &cmaRegistration{added, d}, nil
}

func (d *cmaDomain) watch(peer *link.Shared) {
	d.initiatorsMu.Lock()
	defer d.initiatorsMu.Unlock()
	if !d.initiators[peer] {
		peer.Hold()
		d.initiators[peer] = true
	}
}

// unwatch forgets a disconnected peer as soon as its last transfer has ended.
func (d *cmaDomain) unwatch(peer *link.Shared) {
	d.initiatorsMu.Lock()
	defer d.initiatorsMu.Unlock()
	if d.initiators[peer] {
		d.initiators[peer] = false
		if peer.PeerBusy() == 0 {
			d.forget(peer)
		}
	}
}

func (d *cmaDomain) forget(peer *link.Shared) {
	delete(d.initiators, peer)
	_ = peer.Release()
}

func (d *cmaDomain) anyBusyOn(serial uint64) bool {
	d.initiatorsMu.Lock()
	defer d.initiatorsMu.Unlock()
	for peer, connected := range d.initiators {
		switch busy := peer.PeerBusy(); {
		case busy == serial:
			return true
		case busy == 0 && !connected:
			d.forget(peer)
		}
	}
	return false
}

func (d *cmaDomain) Close() error {
	d.initiatorsMu.Lock()
	for peer := range d.initiators {
		d.forget(peer)
	}
	d.initiatorsMu.Unlock()
	return d.registry.Close()
}

type cmaRegistration struct {
	*region
	domain *cmaDomain
}

func (r *cmaRegistration) Close(timeout time.Duration) error {
	r.domain.revoke(r.region)
	clock := r.domain.clock
	start := clock.Now()
	for delay := 10 * time.Microsecond; r.domain.anyBusyOn(r.serial); delay = min(2*delay, 10*time.Millisecond) {
		if clock.Now().Sub(start) >= timeout {
			return fmt.Errorf("%w: a peer has been inside a cma transfer on this region for %v; resume or kill it, then close again",
				ucs.ErrTimeout, timeout)
		}
		time.Sleep(delay)
	}
	race.Sync()
	return nil
}
