//go:build released

package released_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
)

var (
	releasedBinary = flag.String("released", "", "these tests, compiled against the released commit")
	isReleased     = flag.Bool("is-released", false, "be the released side, with the other on descriptors 3 and 4")
)

const patience = 90 * time.Second

// side is one of the two processes of a case.
type side struct {
	*require.Assertions
	*gtest.Node
	t         *testing.T
	ctx       context.Context
	initiator bool
	ep        *ucp.Endpoint

	in  *json.Decoder
	out *json.Encoder
}

func newSide(t *testing.T, initiator bool, o ucp.Options) *side {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	in, out := pipesToOtherSide(t, cancel)
	require.NoError(t, in.SetDeadline(time.Now().Add(patience)))
	return &side{
		Assertions: require.New(t), Node: gtest.NewNode(t, o), t: t, ctx: ctx, initiator: initiator,
		in: json.NewDecoder(in), out: json.NewEncoder(out),
	}
}

// pipesToOtherSide starts the released side, unless we are that. If it fails, abort is called.
func pipesToOtherSide(t *testing.T, abort func()) (in, out *os.File) {
	if *isReleased {
		require.NoError(t, syscall.SetNonblock(3, true)) // for the deadline
		return os.NewFile(3, "in"), os.NewFile(4, "out")
	}
	require.NotEmpty(t, *releasedBinary, "run this with make test-released")
	in, theirOut, err := os.Pipe()
	require.NoError(t, err)
	theirIn, out, err := os.Pipe()
	require.NoError(t, err)

	var output bytes.Buffer
	cmd := exec.Command(*releasedBinary, "-is-released", "-test.timeout="+(2*patience).String(),
		"-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = []*os.File{theirIn, theirOut}, &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, cmd.Start())
	closeFiles(t, theirIn, theirOut)
	exited := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		if err != nil {
			abort()
		}
		exited <- err
	}()
	t.Cleanup(func() {
		closeFiles(t, in, out)
		if t.Failed() {
			defer time.AfterFunc(5*time.Second, func() { _ = cmd.Process.Kill() }).Stop() // it may have more to say
		}
		err := <-exited
		assert.NoError(t, err, "the released side:\n%s", &output)
	})
	return in, out
}

func closeFiles(t *testing.T, files ...*os.File) {
	for _, f := range files {
		assert.NoError(t, f.Close())
	}
}

// swap trades a few bytes with the other side, apart from the library.
func (s *side) swap(ours []byte) (theirs []byte) {
	s.NoError(s.out.Encode(ours))
	s.NoError(s.in.Decode(&theirs), "the other side has gone")
	return theirs
}

func (s *side) barrier() { s.swap(nil) }

// bothWays has each side send while the other receives, the initiator first.
func (s *side) bothWays(send, receive func()) {
	for _, sending := range []bool{s.initiator, !s.initiator} {
		if sending {
			send()
		} else {
			receive()
		}
		s.barrier()
	}
}

// fill writes bytes that depend on the seed and on the length of b, and returns b.
func fill(b []byte, seed int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	binary.LittleEndian.PutUint64(key[8:], uint64(len(b)))
	_, _ = rand.NewChaCha8(key).Read(b) // it never fails
	return b
}

func pattern(size, seed int) []byte { return fill(make([]byte, size), seed) }

func (s *side) verify(got []byte, size, seed int) {
	s.t.Helper()
	s.Len(got, size)
	s.True(bytes.Equal(pattern(size, seed), got), "wrong bytes among %d, with seed %d", size, seed)
}
