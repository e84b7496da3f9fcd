// Package ibmock is a software InfiniBand and RoCE fabric for tests. It needs no
// root, cgo or kernel module, and ucxgo's RDMA transports run on it unchanged.
//
// A [Fabric] joins hosts, each of which is a [verbs.Provider] built from a
// [Description]. Its devices refuse what real ones refuse, and move data in the
// background. All methods are safe for concurrent use.
//
// Package gtest puts ucp workers on a fabric in a few lines. docs/ibmock.md shows
// that, and lists what the mock checks and what it cannot show.
package ibmock

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Options set up a fabric. The zero value is a faultless one.
type Options struct {
	// Seed decides which of each QP's packets the [Faults] hit.
	Seed uint64
	// RealTimeouts makes RC wait as long as its QP says before each retry.
	// Otherwise it waits 2 ms at most, so that a dead path fails quickly.
	RealTimeouts bool
}

// Fabric is a network and the adapters on it.
type Fabric struct {
	options Options
	wake    chan struct{}
	stopped chan struct{}
	busy    atomic.Bool // a round would do something; pollers read it without mu
	timing  atomic.Bool // the timer runs

	// mu guards the rest, and every object on the fabric.
	mu     sync.Mutex
	closed bool
	hosts  []*Host
	byLID  map[uint16]*port
	byGID  map[verbs.GID][]*gidEntry
	// origins maps each address in use to the one that it is a twin of, or itself.
	origins map[netip.Addr]netip.Addr
	serial  uint32 // makes keys and GUIDs unique

	faults Faults
	counts Stats
	tap    func(Packet)
	drop   func(Packet) bool
	paused bool

	ready, spare []*queuePair
	stalled      []*queuePair
	timer        *time.Timer
	alarm        time.Time  // when timer fires; zero if it does not
	writeBacks   []*adapter // those in the middle of an atomic
	freeWork     *postedWork
	scratch      [4096]byte
	header       [verbs.GRHSize]byte

	starved bool // a packet found a receive ring empty
	misuses []error
}

// NewFabric starts an empty fabric, which runs until Close.
func NewFabric(options Options) *Fabric {
	f := &Fabric{
		options: options, wake: make(chan struct{}, 1), stopped: make(chan struct{}),
		byLID: map[uint16]*port{}, byGID: map[verbs.GID][]*gidEntry{}, origins: map[netip.Addr]netip.Addr{},
		timer: time.NewTimer(time.Hour),
	}
	f.timer.Stop()
	go f.run()
	return f
}

// Close stops the fabric. Its error lists what was left open on any host, and how
// mlx5 rings were misused.
func (f *Fabric) Close() error {
	f.mu.Lock()
	var leaks []error
	var open []*device
	if !f.closed {
		leaks = f.misuses
		for _, h := range f.hosts {
			for _, a := range h.adapters {
				for _, d := range a.open {
					open = append(open, d)
					leaks = append(leaks, fmt.Errorf("ibmock: leak on host %d: %s is still open%s", h.number, a.desc.Name, d.objects.describe()))
				}
			}
		}
	}
	f.closed = true
	f.signal()
	f.mu.Unlock()
	<-f.stopped
	for _, d := range open {
		d.reporting.Wait()
	}
	return errors.Join(leaks...)
}
