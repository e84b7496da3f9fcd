//go:build interop

package interop_test

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
)

// wiring is who connects when.
type wiring string

const (
	goAlone  wiring = "GoAlone"  // C makes no endpoint
	goFirst  wiring = "GoFirst"  // and speaks first; C makes its endpoints before it hears us
	crossing wiring = "Crossing" // both have sent their request before either hears the other's
	cFirst   wiring = "CFirst"   // our Connect adopts the endpoint that C's request has made
	cAlone   wiring = "CAlone"   // we never connect
)

var modeNames = map[ucp.CErrorMode]string{ucp.CErrorModeNone: "None", ucp.CErrorModePeer: "Peer"}

// modeFlags leaves out atomics in peer mode, where C refuses to issue them.
func modeFlags(mode ucp.CErrorMode) []string {
	if mode == ucp.CErrorModePeer {
		return []string{"-e", "-A"}
	}
	return nil
}

func (s *side) connect(address []byte) *ucp.Endpoint {
	ep, err := s.worker.Connect(s.ctx, address)
	s.NoError(err)
	return ep
}

// staleSocket is what UCX 1.22 logs if one poll brings it Requests on two sockets, the later one
// first. The endpoint that it makes for that takes the earlier socket from its placeholder, whose
// event it then still handles. The new owner reads what was there. Which socket epoll reports
// first is not up to the sender.
const staleSocket = "(state=CONNECTED): recv(-1) failed"

func byAddress(t *testing.T, n network, how wiring, mode ucp.CErrorMode, count int) {
	t.Run(fmt.Sprintf("%s/%s/%d", how, modeNames[mode], count), func(t *testing.T) {
		active := how == goAlone || how == goFirst
		ours, theirs, args := "passive", "active", []string{"-a"}
		if active {
			ours, theirs, args = theirs, ours, []string{"-p"}
		}
		if how == goAlone {
			args = append(args, "-1")
		}
		p := startPeer(t, n, append(append(args, "-d", "DIR", "-n", strconv.Itoa(count)), modeFlags(mode)...)...)
		if how == goAlone && count > 1 {
			p.excused = staleSocket
		}
		proposed := mode
		if how == cFirst || how == cAlone {
			proposed = ucp.CErrorModePeer - mode // which must not matter
		}
		s, address := newSide(p, n, options(n), proposed), p.address(theirs)

		if n.late {
			s.NoError(p.cmd.Process.Signal(syscall.SIGSTOP))
			defer time.AfterFunc(700*time.Millisecond, func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }).Stop()
		}

		// C makes no progress until it has our address.
		var made []*ucp.Endpoint
		for len(made) < count && (active || how == crossing) {
			made = append(made, s.connect(address))
		}
		p.publish(ours, s.worker.Address())
		sessions := make([]*session, count)
		for i := range sessions {
			switch how {
			case goAlone, goFirst:
				sessions[i] = s.greet(made[i])
			case crossing:
				sessions[i] = s.greeted()
				s.Same(made[i], sessions[i].ep)
			case cFirst:
				sessions[i] = s.greeted()
				s.Same(sessions[i].ep, s.connect(address))
			case cAlone:
				sessions[i] = s.greeted()
			}
		}
		for _, session := range sessions {
			session.exercise(active)
		}
		if !active {
			p.line("ok close")
		}
		for _, session := range sessions {
			s.NoError(session.ep.Close())
		}
		p.passes()
	})
}

func everyWiring(t *testing.T, n network, count int) {
	for _, how := range []wiring{goAlone, goFirst, crossing, cFirst, cAlone} {
		byAddress(t, n, how, ucp.CErrorModeNone, count)
		byAddress(t, n, how, ucp.CErrorModePeer, count)
	}
}

func TestAddress(t *testing.T) {
	t.Run("Loopback", func(t *testing.T) { everyWiring(t, loopback, 1) })
	t.Run("AddressVersion2", func(t *testing.T) {
		n := loopback
		n.cEnv, n.largest = []string{"UCX_ADDRESS_VERSION=v2"}, 20000
		byAddress(t, n, goFirst, ucp.CErrorModeNone, 1)
		byAddress(t, n, cAlone, ucp.CErrorModePeer, 1)
	})
	for name, build := range map[string]func(*testing.T) network{
		"SharedDevices": sameHost,
		"TwoLinks":      func(t *testing.T) network { return remoteHost(t, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			n := build(t)
			n.largest = 300000
			everyWiring(t, n, 3)
		})
	}
}

// With this, a wireup that tried one path for each eighth of the timeout would outlast the test.
const endlessTimeout = "UCX_PEER_TIMEOUT=1h"

// Whichever link each side likes best, it is dead in one of the cases.
func TestOneLiveLink(t *testing.T) {
	const links = 4
	for _, live := range []int{0, links - 1} {
		t.Run(strconv.Itoa(live), func(t *testing.T) {
			n := remoteHost(t, links)
			n.goEnv, n.largest = []string{endlessTimeout}, 20000
			for link := range links {
				if link != live {
					silenceLink(t, n, link)
				}
			}
			byAddress(t, n, goAlone, ucp.CErrorModeNone, 1)
			n.late = live != 0
			byAddress(t, n, goAlone, ucp.CErrorModePeer, 1)
		})
	}
}

// C's endpoint has its lanes before our Request comes. C sorts its links by name, so it has
// chosen the second, and we choose the first. With weak fences C cannot change its lanes.
func TestCHasChosenAnotherLink(t *testing.T) {
	n := remoteHost(t, 2)
	n.largest = 20000
	renameLink(t, n, 0, "last")
	byAddress(t, n, goFirst, ucp.CErrorModePeer, 1)
	n.cEnv = []string{"UCX_FENCE_MODE=weak", "UCX_WARN_UNUSED_ENV_VARS=n"} // as 1.13 lacks the first
	byAddress(t, n, goFirst, ucp.CErrorModeNone, 1)

	t.Run("AndStaysOnceItSends", func(t *testing.T) {
		n.cEnv = []string{"UCX_LOG_LEVEL=debug"} // which names each choice of lanes
		p := startPeer(t, n, "-a", "-d", "DIR", "-o", "1")
		s := newSide(p, n, options(n), ucp.CErrorModeNone)
		p.publish("passive", s.worker.Address())
		s.recvFlood(1)
		s.NoError(s.connect(p.address("active")).SendTag(s.ctx, tagDone, nil))
		p.passes()
		s.Contains(p.output(), "tcp/c1.0")
		s.NotContains(p.output(), "tcp/last.0")
	})
}
