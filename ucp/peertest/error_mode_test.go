package peertest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

const otherMode = "set WorkerOptions.CErrorMode to CErrorModePeer"

func TestACrossingRequestInAnotherErrorModeFailsAtOnce(t *testing.T) {
	for mode, advice := range map[ucp.CErrorMode]string{ucp.CErrorModePeer: "other error mode; " + otherMode, 2: "error mode 2"} {
		onEach(t, cNetworks, func(t *testing.T, r *rig) {
			c := r.newC()
			c.takeRequest()
			c.errorMode = mode
			c.request(1)
			c.requireEnded(ucs.ErrPeerFailed)
			require.ErrorContains(t, c.ep.Err(), advice)
		})
	}
}

func TestTheErrorModeIsSuspectedUntilCsProgramHasShownIt(t *testing.T) {
	for name, test := range map[string]struct {
		play      func(*cPeer)
		suspected bool
	}{
		"no reply":          {func(c *cPeer) { c.takeRequest() }, true},
		"only a reply":      {func(c *cPeer) { c.takeRequest(); c.sendWireup(wire.Reply, c.entries()...) }, true},
		"a message":         {func(c *cPeer) { c.respond().introduce() }, false},
		"a request of C's":  {func(c *cPeer) { c.initiate(0) }, false},
		"crossing requests": {func(c *cPeer) { c.takeRequest(); c.takeReply(c.request(0)) }, false},
	} {
		for end, status := range map[string]error{"silence": ucs.ErrTimeout, "a hang-up": ucs.ErrPeerFailed} {
			t.Run(name+"/"+end, func(t *testing.T) {
				r, clock := newClockedRig(t, cOverTCP)
				c := r.newC()
				test.play(c)
				remote, err := c.ep.ImportC(c.memory)
				require.NoError(t, err)
				_, err = remote.StartGet(0, make([]byte, 8))
				require.NoError(t, err)
				if name != "no reply" {
					c.expect(wire.IDGet)
				}
				if end == "silence" {
					clock.Advance(2 * time.Minute)
				} else {
					for _, l := range c.allLinks() {
						l.close()
					}
				}
				c.requireEnded(status)
				require.Equal(t, test.suspected, strings.Contains(c.ep.Err().Error(), otherMode), c.ep.Err())
			})
		}
	}
}
