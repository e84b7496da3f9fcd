//go:build released

package released_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// path is the transports of a case. The names are those that plans must show.
type path struct {
	tls           string
	devices       [2]string // of the initiator and the responder
	messages, rma string
	// parallel gives today's side relaxed ordering, no SRQ, and two queue pairs if it initiates.
	// The cases that dial keep the defaults.
	parallel bool
}

func TestOneHost(t *testing.T) {
	loopback := [2]string{"lo", "lo"}
	t.Run("shm", path{"sm", loopback, "shm", "shm", false}.run)
	t.Run("tcp", path{"tcp", loopback, "tcp", "tcp", false}.run)
	t.Run("tcp-cma", path{"tcp,cma", loopback, "tcp", "cma", false}.run)
}

func labPath(t *testing.T) path {
	host, _ := os.Hostname()
	require.Equal(t, "rdma-lab", host, "run this with make test-released")
	return path{"rc_verbs,ud_verbs", [2]string{"rxe0:1", "rxe1:1"}, "rc_verbs", "rc_verbs", true}
}

func TestLabRC(t *testing.T) { labPath(t).run(t) }

// Today's side admits C peers, so its address lists rc_mlx5 in C's form too.
func TestSoftnicRC(t *testing.T) {
	require.NotEmpty(t, os.Getenv("SOFTNIC_STATE"), "run this with make test-released")
	path{"rc", [2]string{"mlx5_0:1", "mlx5_0:2"}, "rc_mlx5", "rc_mlx5", false}.run(t)
}

func (p path) run(t *testing.T) {
	for _, c := range []struct {
		name              string
		releasedInitiates bool
		connect           func(*side)
	}{
		{"TodayConnects", false, (*side).connect},
		{"ReleasedConnects", true, (*side).connect},
		{"TodayDials", false, (*side).dial},
		{"ReleasedDials", true, (*side).dial},
	} {
		t.Run(c.name, func(t *testing.T) {
			if p.messages == "shm" { // which mostly waits, in checkIdleRings
				t.Parallel()
			}
			p := p
			p.parallel = p.parallel && strings.HasSuffix(c.name, "Connects")
			initiator := c.releasedInitiates == *isReleased
			o := p.options(initiator)
			if c.name == "ReleasedDials" && !*isReleased { // the release gets active messages in parts, which it never sends
				o.Config.Settings = append(o.Config.Settings, config.Firm("RNDV_THRESH", "100k"))
			}
			s := newSide(t, initiator, o)
			c.connect(s)
			s.checkMessages(p.messages)
			if p.messages == "shm" {
				s.checkIdleRings()
			}
			s.checkBackPressure()
			s.checkGivenUpSends()
			lanes := 1
			if p.parallel && !c.releasedInitiates {
				lanes = 2
			}
			s.checkRMA(p.rma, lanes)
			s.checkStream()
			s.checkShutdown()
		})
	}
}

func (p path) options(initiator bool) ucp.Options {
	device := p.devices[1]
	if initiator {
		device = p.devices[0]
	}
	env := []string{"UCX_TLS=" + p.tls, "UCX_NET_DEVICES=" + device, "UCX_MAX_UNEXPECTED=" + window, "UCX_CMA_ALLOW_PTRACE=y"}
	if p.parallel && !*isReleased {
		env = append(env, "UCX_IB_PCI_RELAXED_ORDERING=y", "UCX_IB_NUM_PATHS=2", "UCX_RC_USE_SRQ=n")
	}
	o := ucp.Options{AllowEmulation: true, Secret: []byte("the same in both"), Config: gtest.Env(env...)}
	if p.messages == "rc_mlx5" {
		o.Secret, o.AllowCPeers = nil, !*isReleased
	}
	return o
}

func (s *side) connect() {
	address := s.swap(s.Worker.Address())
	if s.initiator {
		var err error
		s.ep, err = s.Worker.Connect(s.ctx, address)
		s.NoError(err)
		s.NoError(s.ep.SendActive(s.ctx, greetingID, nil, nil))
		return
	}
	greeting, err := s.Worker.RecvActive(s.ctx, greetingID, nil, nil)
	s.NoError(err)
	s.ep = greeting.From
}

func (s *side) dial() {
	if s.initiator {
		var err error
		s.ep, err = s.Worker.Dial(s.ctx, string(s.swap(nil)))
		s.NoError(err)
		return
	}
	listener, err := s.Worker.Listen("127.0.0.1:0")
	s.NoError(err)
	s.swap([]byte(listener.Addr().String()))
	s.ep, err = listener.Accept(s.ctx)
	s.NoError(err)
	s.NoError(listener.Close())
}

// uses checks that a plan is for the transport that the case is about.
func (s *side) uses(transport string, plan ucp.Plan) {
	s.t.Helper()
	s.Contains(strings.Join(plan.Lanes, " "), transport, "%v", plan)
}

// checkShutdown has the initiator leave right after a send.
func (s *side) checkShutdown() {
	s.NoError(s.ep.Err())
	s.barrier()
	if s.initiator {
		s.NoError(s.ep.SendTag(s.ctx, lastTag, pattern(100, lastTag)))
		s.NoError(s.ep.Shutdown(s.ctx))
	} else {
		select {
		case <-s.ep.Done():
		case <-s.ctx.Done():
			s.FailNow("the peer's shutdown went unnoticed")
		}
		s.receiveTag(lastTag, make([]byte, 100), 100, lastTag)
	}
	s.barrier()
}
