//go:build interop

package interop_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestAMismatchOfErrorModesNamesTheOption(t *testing.T) {
	for theirs, name := range modeNames {
		begin := func(t *testing.T, args ...string) (*cPeer, *side) {
			t.Parallel()
			p := startPeer(t, quickLoopback, append(modeFlags(theirs), args...)...)
			s := newSide(p, loopback, options(loopback, "UCX_PEER_TIMEOUT=2s"), ucp.CErrorModePeer-theirs)
			s.ctx = t.Context() // which outlasts the C program
			return p, s
		}
		advises := func(t *testing.T, err error) {
			require.ErrorIs(t, err, ucs.ErrPeerFailed)
			require.ErrorContains(t, err, "WorkerOptions.CErrorMode to CErrorMode"+name)
		}
		for order, args := range map[string][]string{"CHasAnEndpoint": {"-p"}, "CSendsFirst": {"-a"}, "CMakesItsEndpointLater": {"-p", "-L"}} {
			t.Run(name+"/"+order, func(t *testing.T) {
				p, s := begin(t, append(args, "-d", "DIR")...)
				ours, role := "active", "passive"
				if args[0] == "-a" {
					ours, role = role, ours
				}
				ep := s.connect(p.address(role))
				_, err := ep.StartSendActive(amHello, nil, nil)
				s.NoError(err)
				p.publish(ours, s.worker.Address())
				<-ep.Done()
				advises(t, ep.Err())
			})
		}
		t.Run(name+"/Dial", func(t *testing.T) {
			p, s := begin(t, "-p", "-s", "127.0.0.1:0")
			_, err := s.worker.Dial(s.ctx, "127.0.0.1:"+p.line("LISTENING "))
			advises(t, err)
		})
	}
}
