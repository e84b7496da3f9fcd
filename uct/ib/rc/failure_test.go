package rc_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func TestAccessErrorGoesToItsOperation(t *testing.T) {
	r := newRig(t)
	a, _ := r.connect()
	other, otherPeer := r.connect()
	var results [3]result
	for n, access := range []uct.Access{readWrite, uct.RemoteRead, readWrite} {
		put := a.to(r.b.register(8, access), make([]byte, 8))
		put.Flags = uct.More
		_, err := a.rma().Put(&put, &results[n])
		r.NoError(err)
	}
	r.until("the failure", a.failed)
	other.reaches(otherPeer)
	r.Equal(result{count: 1}, results[0])
	r.ErrorIs(results[1].err, ucs.ErrAccess)
	r.Zero(results[2].count, "Failed is the last event")
	r.ErrorIs(a.failure, ucs.ErrPeerFailed)
	r.ErrorIs(a.Send(0, nil, nil, 0), ucs.ErrPeerFailed)
}

func TestBlockedSL(t *testing.T) {
	r := newRig(t)
	r.NoError(r.a.host.BlockSLs(9))
	blocked := r.open(r.a.host, "UCX_RC_SL=9")
	a, _ := blocked.connect(r.b)
	r.True(a.sent(nil, 0))
	r.until("the failure", a.failed, blocked)
	gid := func(s *side) string { return s.host.Description().Devices[0].Ports[0].GIDs[3].GID.Unmap().String() }
	r.ErrorContains(a.failure, "retry exceeded")
	qp := a.Address()
	for _, fact := range []string{"mlx5_0:1", fmt.Sprintf("QP %#x", int(qp[1])|int(qp[2])<<8|int(qp[3])<<16), "SL 9", gid(r.a), gid(r.b)} {
		r.ErrorContains(a.failure, fact)
		r.Contains(fmt.Sprint(a.PairedEndpoint), fact)
	}
	c, d := r.connect()
	c.reaches(d)
}

func TestLostPortOrGID(t *testing.T) {
	gids := ibmock.RoCEHost().Devices[0].Ports[0].GIDs
	moved := gids[3]
	moved.Index = 7
	for name, steps := range map[string][2]func(*ibmock.Host) error{
		"port": {
			func(h *ibmock.Host) error { return h.PortDown("mlx5_0", 1) },
			func(h *ibmock.Host) error { return h.PortUp("mlx5_0", 1) },
		},
		"GID": {
			func(h *ibmock.Host) error { return h.RemoveGID("mlx5_0", 1, 3) },
			func(h *ibmock.Host) error { return h.SetGID("mlx5_0", 1, moved) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a, b := r.connect()
			r.True(b.sent([]byte("last"), 0))
			r.NoError(b.do(b.Flush))
			r.NoError(steps[0](r.a.host))
			r.until("the wake-up", r.a.woken.Load, r.b)
			if name == "port" { // left to the keepalive
				r.idle(peerTimeout)
			}
			r.until("the failure", a.failed, r.a)
			r.ErrorIs(a.failure, ucs.ErrPeerFailed)
			r.Equal([]string{"last"}, a.inbox)
			r.NoError(a.Close())

			r.NoError(steps[1](r.a.host))
			r.until("the port", func() bool { return r.a.Reachable(r.b.Address()) == nil })
			a, b = r.connect()
			a.reaches(b)
			b.reaches(a)
		})
	}
}

func TestLossOfAnotherGID(t *testing.T) {
	r := newRig(t)
	a, b := r.connect()
	r.NoError(r.a.host.RemoveGID("mlx5_0", 1, 5))
	r.until("the event", r.a.woken.Load)
	r.a.Progress()
	a.reaches(b)
}

func TestRefusedPost(t *testing.T) {
	r := newRig(t)
	r.checkRefusedPost(&r.a.postError)
	r.checkRefusedPost(&r.a.bellError)
}

func (r *rig) checkRefusedPost(fault *error) {
	a, _ := r.connect()
	other, otherPeer := r.connect()
	*fault = syscall.EIO
	r.True(a.sent(nil, 0))
	*fault = nil
	r.False(r.a.Arm())
	r.until("the failure", a.failed)
	r.ErrorIs(a.failure, syscall.EIO)
	r.NoError(a.Close())
	other.reaches(otherPeer)
}

func TestBrokenCompletionQueue(t *testing.T) {
	r := newRig(t)
	a, _ := r.connect()
	r.a.pollError = syscall.EIO
	r.until("the failure", a.failed)
	r.ErrorIs(a.failure, ucs.ErrPeerFailed)
	r.a.pollError = nil
	r.NoError(a.Close())
	a, b := r.connect()
	a.reaches(b)
}
