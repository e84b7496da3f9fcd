//go:build interop

package interop_test

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// clientServer is a run of ucp_client_server. The client sends some messages, the server answers
// with one, and the client closes. Each is a number of strings, which C takes as an IOV.
type clientServer struct {
	*example
	ep            *ucp.Endpoint
	api           string
	size, strings int
	answered      bool // from 1.14 on
}

const (
	clientServerTag    = 0xcafe
	clientServerRounds = 2
)

func (r *clientServer) args(more ...string) []string {
	return append(more, "-c", r.api, "-s", strconv.Itoa(r.size), "-v", strconv.Itoa(r.strings), "-i", strconv.Itoa(clientServerRounds))
}

func (r *clientServer) send() {
	data := bytes.Repeat(cString(ourLetters, r.size), r.strings)
	switch r.api {
	case "tag":
		r.NoError(r.ep.SendTag(r.ctx, clientServerTag, data))
	case "am":
		r.NoError(r.ep.SendActive(r.ctx, 0, nil, data))
	default:
		r.write(r.ep.Stream(), data)
	}
}

func (r *clientServer) recv() {
	var data []byte
	switch r.api {
	case "tag":
		data = r.recvTag(clientServerTag, r.size*r.strings)
	case "am":
		_, data = r.read(r.ep.RecvActive(r.ctx, 0, nil, nil))
	default:
		data = r.readFull(r.ep.Stream(), r.size*r.strings)
	}
	r.same(bytes.Repeat(cString(theirLetters, r.size), r.strings), data)
}

// Both roles wait for C's output, since it has room for one active message at a time, and its
// client sets a handler only after its last send.

func (r *clientServer) playClient() {
	r.launch("ucp_client_server", r.args("-l", r.host)...)
	r.prints(1, "Waiting for connection")
	r.ep = r.dial()
	for round := range clientServerRounds {
		r.send()
		r.prints((round+1)*r.strings, "\n"+string(cString(ourLetters, r.size)[:r.size-1])+".")
	}
	if r.answered {
		r.recv()
	}
	r.NoError(r.ep.Close())
	r.prints(2, "Waiting for connection")
	r.quiet()
}

func (r *clientServer) playServer() {
	r.ep = r.accept("ucp_client_server", r.args("-a", r.host)...)
	for range clientServerRounds {
		r.recv()
	}
	if r.answered {
		r.prints(1, "iteration #"+strconv.Itoa(clientServerRounds))
		r.send()
	}
	r.succeeds()
	_, err := r.ep.RecvTag(r.ctx, 0, 0, nil)
	r.ErrorIs(err, ucs.ErrPeerFailed)
}

func TestClientServer(t *testing.T) {
	answered := release(t) >= 14
	both := func(host string, run clientServer) {
		run.answered = answered
		for role, play := range map[string]func(*clientServer){"GoClient": (*clientServer).playClient, "GoServer": (*clientServer).playServer} {
			t.Run(fmt.Sprintf("%s/%s/%dx%d/%s", host, run.api, run.strings, run.size, role), func(t *testing.T) {
				run.example = newExample(t, host, ucp.CErrorModePeer)
				play(&run)
			})
		}
	}
	for _, api := range []string{"stream", "tag", "am"} {
		both("127.0.0.1", clientServer{api: api, size: 16, strings: 1})
		both("127.0.0.1", clientServer{api: api, size: 1 << 20, strings: 1})
		both("127.0.0.1", clientServer{api: api, size: 300_000, strings: 3})
	}
	both("::1", clientServer{api: "tag", size: 16, strings: 3})
}
