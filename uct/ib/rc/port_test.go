package rc_test

import (
	"net/netip"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// kernel stands between a side and its host.
type kernel struct {
	*ibmock.Host
	unreadable atomic.Bool
	events     atomic.Int32 // that have been handled
	raise      func(verbs.Event)
	showQP     func(uint32) uint32 // if not nil, renumbers
	routeReads int
}

func (k *kernel) Open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	k.raise = func(e verbs.Event) {
		if k.showQP != nil {
			e.QP = k.showQP(e.QP)
		}
		onEvent(e)
		k.events.Add(1)
	}
	return k.Host.Open(name, k.raise)
}

func (k *kernel) Netdevs() ([]verbs.Netdev, error) {
	if k.unreadable.Load() {
		return nil, syscall.EMFILE
	}
	return k.Host.Netdevs()
}

func (k *kernel) HasRoute(netdev string, to netip.Addr) (bool, error) {
	k.routeReads++
	return k.Host.HasRoute(netdev, to)
}

// change alters the side's host, and lets the side take that in.
func (s *side) change(do func(*ibmock.Host) error) {
	before := s.kernel.events.Load()
	s.rig.NoError(do(s.host))
	s.rig.until("the event", func() bool { return s.kernel.events.Load() > before })
	s.Progress()
}

func removeGID(index int) func(*ibmock.Host) error {
	return func(h *ibmock.Host) error { return h.RemoveGID("mlx5_0", 1, index) }
}

func TestUnreadablePortKeepsItsState(t *testing.T) {
	r := newRig(t)
	a, b := r.connect()
	r.a.kernel.unreadable.Store(true)
	r.a.change(removeGID(5))
	a.reaches(b)
	r.NoError(r.a.Reachable(r.b.Address()))

	// What changes meanwhile is seen without another event.
	r.a.change(removeGID(3))
	r.clock.Advance(100 * time.Millisecond)
	r.a.Progress()
	r.NoError(a.failure)
	r.a.kernel.unreadable.Store(false)
	r.clock.Advance(300 * time.Millisecond)
	r.until("the failure", a.failed)
	r.ErrorIs(a.failure, ucs.ErrPeerFailed)
	r.ErrorContains(a.failure, "our GID has left")
}

func TestBetterGIDSparesEndpoints(t *testing.T) {
	r := newRig(t)
	best := r.a.host.Description().Devices[0].Ports[0].GIDs[3]
	r.a.change(removeGID(3))
	a, b := r.a.connect(r.open(r.b.host, "UCX_IB_GID_INDEX=5"))
	best.GID = netip.MustParseAddr("::ffff:198.51.100.77")
	r.a.change(func(h *ibmock.Host) error { return h.SetGID("mlx5_0", 1, best) })
	a.reaches(b)
	a, b = r.connect()
	a.reaches(b)
}

func TestLinkFlap(t *testing.T) {
	for _, d := range []ibmock.Description{ibmock.RoCEHost(), ibmock.InfiniBandHost()} {
		r := newRigOn(t, d, "UCX_RC_TIMEOUT=300ms")
		a, b := r.connect()
		r.a.change(func(h *ibmock.Host) error { return h.PortDown("mlx5_0", 1) })
		r.True(a.sent([]byte("meanwhile"), 0))
		r.a.change(func(h *ibmock.Host) error { return h.PortUp("mlx5_0", 1) })
		a.reaches(b)
		r.Equal([]string{"meanwhile", "ping"}, b.inbox)
	}
}

func TestRoutesAreRemembered(t *testing.T) {
	r := newRig(t)
	for reads := 1; reads <= 2; reads++ {
		for range 10 {
			r.NoError(r.a.Reachable(r.b.Address()))
		}
		r.Equal(reads, r.a.kernel.routeReads)
		r.clock.Advance(time.Second)
	}
}

func TestRefusalNamesOurOwnPort(t *testing.T) {
	r := newRig(t)
	r.a.change(func(h *ibmock.Host) error { return h.PortDown("mlx5_0", 1) })
	err := r.a.Reachable(r.b.Address())
	r.ErrorIs(err, ucs.ErrUnreachable)
	r.EqualError(err, "our own port mlx5_0:1 cannot be used: the port is down; check the cable and the link")
}
