package peertest_test

import "testing"

// path is a network, and the states in which a peer on it can start to misbehave.
type path struct {
	name string
	network
	complete []func(*rig) *peer // whole wireups
	partial  []func(*rig) *peer
}

func nativePath(name string, n network) path {
	return path{
		name, n,
		[]func(*rig) *peer{connectNative(responder), connectNative(initiator)},
		[]func(*rig) *peer{
			stallNative(responder, 0), stallNative(responder, 1), stallNative(responder, 2),
			stallNative(initiator, 0), stallNative(initiator, 1),
		},
	}
}

// cState makes a C peer, and plays it up to some state.
func cState(play func(*cPeer)) func(*rig) *peer {
	return func(r *rig) *peer {
		c := r.newC()
		play(c)
		return c.peer
	}
}

func addressPath(name string, n network) path {
	return path{
		name, n,
		[]func(*rig) *peer{cState(func(c *cPeer) { c.initiate(2) }), cState(func(c *cPeer) { c.respond() })},
		[]func(*rig) *peer{
			cState(func(c *cPeer) { c.out = c.dial() }),
			cState(func(c *cPeer) { c.speakNameless() }),
			cState(func(c *cPeer) { c.takeRequest() }),
			cState(func(c *cPeer) { c.takeReply(c.request(1)) }),
		},
	}
}

// socketState is cState for a listener's handshake.
func socketState(start func(*rig) *cSocket, play func(*cSocket)) func(*rig) *peer {
	return func(r *rig) *peer {
		s := start(r)
		play(s)
		s.followHangUp()
		return s.peer
	}
}

// stalledServer also ends the worker's Dial.
func stalledServer(play func(*cSocket)) func(*rig) *peer {
	return socketState((*rig).newServer, func(s *cSocket) {
		play(s.greetClient())
		s.teardown = func() {
			s.hangUp()
			s.giveUpConnect(s.dialing)
		}
	})
}

var paths = []path{
	nativePath("self", network{tls: "self"}),
	nativePath("shm", network{tls: "posix"}),
	nativePath("cma", network{tls: "cma"}),
	nativePath("tcp", network{tls: "tcp"}),
	nativePath("rc_verbs", network{tls: "rc_v", rdma: true}),
	nativePath("ud_verbs", network{tls: "ud_v", rdma: true}),
	nativePath("rc_mlx5", network{tls: "rc_x", rdma: true}),
	nativePath("ud_mlx5", network{tls: "ud_x", rdma: true}),
	addressPath("c_tcp", cOverTCP),
	addressPath("c_ud_verbs", cOverUD),
	addressPath("c_ud_mlx5", cOverMlx5),
	addressPath("c_rc_verbs", cOverRC),
	{
		"c_listener", cOverTCP,
		[]func(*rig) *peer{
			socketState((*rig).connectClient, func(*cSocket) {}), socketState((*rig).connectServer, func(*cSocket) {}),
		},
		[]func(*rig) *peer{
			socketState((*rig).newClient, func(s *cSocket) { s.greetServer() }),
			socketState((*rig).newClient, func(s *cSocket) { s.greetServer().requestLanes(s.first, s.newLane(2)) }),
			stalledServer(func(*cSocket) {}),
			stalledServer(func(s *cSocket) { s.askForRequest() }),
		},
	},
}

// onPaths runs a parallel test on each path.
func onPaths(t *testing.T, on []path, test func(*testing.T, *path)) {
	for _, p := range on {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, &p)
		})
	}
}
