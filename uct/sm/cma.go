package sm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/race"
	"github.com/ucxgo/ucxgo/internal/ring"
	"github.com/ucxgo/ucxgo/internal/word"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/sm/internal/link"
)

// cmaMaxTransfer keeps one call, during which the worker is locked, near 100 us.
const cmaMaxTransfer = 1 << 20

var (
	cmaSettings    = config.NewTable("CMA", "Cross-memory attach transport", nil)
	cmaAllowPtrace = config.Declare(cmaSettings, "ALLOW_PTRACE", "n", config.Bool(),
		"Let every process of the same user attach to this one (PR_SET_PTRACER), which peers need to\n"+
			"reach its registered memory where kernel.yama.ptrace_scope is 1. That also lets them debug it.")
)

// CMA returns the transport "cma". The kernel copies between any memory of two
// processes, if the initiator would be allowed to debug the owner.
func CMA() uct.Transport {
	return &transport{name: "cma", settings: []*config.Table{cmaSettings}, open: openCMA}
}

func openCMA(env uct.Env) (uct.Resource, error) {
	// An empty transfer touches no process, and fails only if the call is missing or filtered.
	_, readErr := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
	_, writeErr := unix.ProcessVMWritev(os.Getpid(), nil, nil, 0)
	var filtered error
	if err := cmp.Or(readErr, writeErr); errors.Is(err, unix.ENOSYS) {
		return uct.Resource{}, fmt.Errorf("%w: the kernel or a seccomp filter refuses process_vm_readv: %w", ucs.ErrUnsupported, err)
	} else if err != nil {
		filtered = fmt.Errorf("%w: a seccomp filter refuses process_vm_readv or process_vm_writev (%w); "+
			"allow them, in Docker with --cap-add SYS_PTRACE, or %s", ucs.ErrUnreachable, err, useAlloc)
	}
	if cmaAllowPtrace.Get(env.Config) {
		// EINVAL means that there is no Yama to ask.
		if err := unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return uct.Resource{}, fmt.Errorf("%s: %w", cmaAllowPtrace.Name(), err)
		}
	}
	d := &cmaDomain{filtered: filtered, initiators: map[*link.Shared]bool{}}
	open, err := linkOpener(link.Config{
		Name: "cma", Log: env.Log, RingSize: ring.MinSize,
		Wrap: func(l *link.Link) link.Endpoint { return &cmaEndpoint{Link: l, domain: d} },
	})
	return uct.Resource{Domain: d, Open: open, Caps: uct.Caps{
		// The tiny ring is for setting up, so it is priced above every other path.
		Message:  uct.Cost{Overhead: 20 * time.Microsecond, Latency: 100 * time.Microsecond, Bandwidth: 10e6},
		Transfer: uct.TransferCaps{Max: cmaMaxTransfer},
		RMA:      uct.Cost{Overhead: 2 * time.Microsecond, Bandwidth: 12e9},
	}}, err
}

// cmaDomain cannot stop a peer's system call, so it waits for it. An initiator
// says that it is busy on a region and then checks the guard and the socket. We
// clear the guard or end the socket, and then check who is busy. So one side
// always sees the other.
type cmaDomain struct {
	registry
	filtered error // why we cannot initiate; peers still reach our regions

	initiatorsMu sync.Mutex
	initiators   map[*link.Shared]bool // peers that know an address: are they connected?
}

func (d *cmaDomain) Register(r uct.Region) (uct.Registration, error) {
	if r.Type != uct.HostMemory {
		return nil, fmt.Errorf("%w: cma serves only host memory", ucs.ErrUnsupported)
	}
	added, err := d.add(r)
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
	// Real time, not the context's clock: what we wait for is a system call.
	start := time.Now()
	for delay := 10 * time.Microsecond; r.domain.anyBusyOn(r.serial); delay = min(2*delay, 10*time.Millisecond) {
		if time.Since(start) >= timeout {
			return fmt.Errorf("%w: a peer has been inside a cma transfer on this region for %v; resume or kill it, then close again",
				ucs.ErrTimeout, timeout)
		}
		time.Sleep(delay)
	}
	race.Sync()
	return nil
}

func (e *cmaEndpoint) Serve(q link.Query, grant func(link.Grant) error) error {
	return e.domain.serve(q, func(r *region, table *os.File) error {
		e.domain.watch(e.Shared())
		return grant(link.Grant{Guard: r.guard, Address: uint64(word.Address(r.Data)), Files: []*os.File{table}})
	})
}
