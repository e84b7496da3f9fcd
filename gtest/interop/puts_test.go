//go:build interop

package interop_test

import (
	"testing"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// With one device beside loopback we offer C its transport's own puts, and it may open a lane for them.
func TestOneDevice(t *testing.T) {
	for name, build := range map[string]func(*testing.T) network{
		"OtherHost": func(t *testing.T) network { return remoteHost(t, 1) },
		"SameHost": func(t *testing.T) network {
			n := sameHost(t)
			n.goEnv = []string{"UCX_NET_DEVICES=lo,both1"}
			return n
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := build(t)
			n.largest, n.cEnv = 300000, quickLoopback.cEnv
			byAddress(t, n, goAlone, ucp.CErrorModePeer, 1)
			byAddress(t, n, goFirst, ucp.CErrorModeNone, 2)
			byAddress(t, n, crossing, ucp.CErrorModePeer, 2)
			byAddress(t, n, cAlone, ucp.CErrorModeNone, 1)
		})
	}
}

func TestAPutIntoAClosedRegionEndsTheEndpoint(t *testing.T) {
	p, s := serving(t, quickLoopback, options(loopback), ucp.CErrorModePeer)
	s.NoError(s.memory.Close())
	s.ctx = t.Context()
	s.sendTag(tagOverwrite, nil)
	s.ends(ucs.ErrPeerFailed)
	s.ErrorContains(s.ep.Err(), "refused")
	p.passes()
}
