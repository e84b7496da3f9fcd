//go:build interop

package interop_test

import (
	"fmt"
	"strconv"
	"testing"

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
		proposed := mode
		if how == cFirst || how == cAlone {
			proposed = ucp.CErrorModePeer - mode // which must not matter
		}
		s, address := newSide(p, n, options(n), proposed), p.address(theirs)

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
