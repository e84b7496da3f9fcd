//go:build released

package released_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// The release makes no repairs. So what two of today's workers outlive ends an endpoint to it.

// eachRole connects twice, so that each side is the initiator once.
func (p path) eachRole(t *testing.T, check func(*side)) {
	for name, released := range map[string]bool{"Today": false, "Released": true} {
		t.Run(name, func(t *testing.T) {
			initiator := released == *isReleased
			s := newSide(t, initiator, p.options(initiator))
			s.connect()
			check(s)
			s.barrier()
		})
	}
}

func (s *side) awaitFailure() {
	s.t.Helper()
	select {
	case <-s.ep.Done():
		s.ErrorIs(s.ep.Err(), ucs.ErrPeerFailed)
	case <-s.ctx.Done():
		s.FailNow("the endpoint lives on")
	}
}

func TestLabARefusedGetEndsTheEndpoint(t *testing.T) {
	labPath(t).eachRole(t, func(s *side) {
		memory := s.Alloc(8, readWrite)
		remote, err := s.ep.Import(s.ctx, s.swap(memory.Export()))
		s.NoError(err)
		s.barrier()
		s.NoError(memory.Close())
		s.barrier()
		if s.initiator {
			s.ErrorIs(remote.Get(s.ctx, 0, make([]byte, 8)), ucs.ErrAccess)
			s.awaitFailure()
		}
	})
}

// Without cma a payload on the heap can only be put, so the receiver gives its key away.
func TestAGivenUpReceiveEndsTheEndpoint(t *testing.T) {
	path{tls: "posix", devices: [2]string{"lo", "lo"}}.eachRole(t, func(s *side) {
		other, err := strconv.Atoi(string(s.swap([]byte(strconv.Itoa(os.Getpid())))))
		s.NoError(err)
		if s.initiator {
			s.giveUpOnStoppedSender(other)
		} else if err := s.ep.SendTag(s.ctx, dataTag, pattern(large, 0)); err != nil { // it may put before it sees the end
			s.ErrorIs(err, ucs.ErrPeerFailed)
		}
		s.awaitFailure()
	})
}

func (s *side) giveUpOnStoppedSender(pid int) {
	message, err := s.Worker.ClaimTag(s.ctx, dataTag, ucp.ExactMask)
	s.NoError(err)
	s.NoError(syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { s.NoError(syscall.Kill(pid, syscall.SIGCONT)) }()
	s.Eventually(func() bool { return stopped(pid) }, patience, time.Millisecond)
	buf := s.Alloc(large, readWrite).Bytes()
	soon, cancel := context.WithTimeout(s.ctx, 10*time.Millisecond)
	defer cancel()
	s.ErrorIs(message.Read(soon, buf), context.DeadlineExceeded)
	s.ErrorIs(s.ep.Err(), ucs.ErrPeerFailed)
}

// stopped reports whether all threads of a process are.
func stopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	return !slices.ContainsFunc(threads, func(name string) bool {
		status, _ := os.ReadFile(name)
		return !bytes.Contains(status, []byte("State:\tT"))
	})
}
