package link

import (
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/ucs"
)

const (
	// maxPending bounds the connections that Progress has not taken yet. More
	// wait in the kernel's backlog. Half of them may owe their hello, each for the peer
	// timeout. The oldest gives way to a new one, so they cannot keep others out.
	maxPending = 128
	// retryDelay paces what the netpoller cannot wait for.
	retryDelay = 10 * time.Millisecond
)

// listener turns connections into links for Progress to adopt.
type listener struct {
	iface  *Interface
	socket *socket
	stop   chan struct{}
	tasks  sync.WaitGroup

	mu     sync.Mutex
	silent []*socket // oldest first
}

func listen(i *Interface) (*listener, error) {
	s, err := newSocket()
	if err != nil {
		return nil, err
	}
	if err = unix.Bind(s.fd, i.socketAddress(i.name[:])); err == nil {
		err = unix.Listen(s.fd, unix.SOMAXCONN)
	}
	if err != nil {
		return nil, errors.Join(mmap.Limit("listen on a Unix socket", err), s.file.Close())
	}
	ln := &listener{iface: i, socket: s, stop: make(chan struct{})}
	ln.tasks.Go(ln.run)
	return ln, nil
}

func (ln *listener) run() {
	defer func() {
		ln.mu.Lock()
		defer ln.mu.Unlock()
		for _, s := range ln.silent {
			s.interrupt()
		}
	}()
	for {
		select {
		case ln.iface.pending <- struct{}{}:
		case <-ln.stop:
			return
		}
		s, err := ln.socket.accept()
		for warned := false; err != nil; warned = true {
			if !pause(ln.stop) {
				return
			}
			if !warned {
				ln.iface.Log.Warn("a peer has to wait", zap.Error(mmap.Limit("accept", err)))
			}
			s, err = ln.socket.accept()
		}
		// A hello that is here already must not be crowded out by later dialers.
		if _, _, err := unix.Recvfrom(s.fd, make([]byte, 1), unix.MSG_PEEK); errors.Is(err, unix.EAGAIN) {
			ln.await(s)
		} else {
			ln.greet(s)
		}
	}
}

// pause waits before a retry, and returns false if stop is closed first.
func pause(stop <-chan struct{}) bool {
	select {
	case <-time.After(retryDelay):
		return true
	case <-stop:
		return false
	}
}

func (ln *listener) await(s *socket) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if len(ln.silent) == cap(ln.iface.pending)/2 {
		ln.silent[0].interrupt()
		ln.silent = slices.Delete(ln.silent, 0, 1)
	}
	ln.silent = append(ln.silent, s)
	timer := ln.iface.Clock.AfterFunc(ln.iface.PeerTimeout, func() { ln.expire(s) })
	ln.tasks.Go(func() {
		defer timer.Stop()
		ln.greet(s)
	})
}

// expire ends the wait for a hello, unless that has come and s belongs to a link.
func (ln *listener) expire(s *socket) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if slices.Contains(ln.silent, s) {
		s.interrupt()
	}
}

func (ln *listener) greet(s *socket) {
	var in inbox
	err := s.receive(&in)
	ln.mu.Lock()
	ln.silent = slices.DeleteFunc(ln.silent, func(other *socket) bool { return other == s })
	ln.mu.Unlock()

	if err != nil {
		ln.iface.drop(s, err)
		return
	}
	ln.iface.welcome(s, &in)
}

// welcome makes a link of a pending connection, if its first packet is a hello.
func (i *Interface) welcome(s *socket, in *inbox) {
	memory, err := takeHello(in)
	closeFiles(in.files)
	if err != nil {
		i.drop(s, err)
		return
	}
	if err := s.detach(); err != nil {
		_ = mmap.Unmap(memory)
		i.drop(s, err)
		return
	}
	i.post(newLink(i, s, memory, acceptor))
}

// drop refuses a pending connection.
func (i *Interface) drop(s *socket, why error) {
	status := byte(statusVersion)
	if errors.Is(why, ucs.ErrLimit) {
		status = statusLimit
	}
	if !s.passed || errors.Is(why, ucs.ErrLimit) { // a passed socket without a hello may lead to anybody
		_ = s.send([]byte{kindRefuse, status})
	}
	_ = s.file.Close()
	<-i.pending
	i.Log.Debug("dropped a connection", zap.String("transport", i.Name), zap.Error(why))
}

// takeHello maps the rings that a hello brings.
func takeHello(in *inbox) ([]byte, error) {
	ringSize, ok := parseHello(in.packet)
	if ok && in.lostFiles && len(in.files) == 0 {
		return nil, errNoDescriptor
	}
	if !ok || len(in.files) != 1 {
		return nil, errGarbage
	}
	return mmap.Map(in.files[0], memorySize(ringSize), true)
}

func (ln *listener) close() error {
	close(ln.stop)
	ln.socket.interrupt()
	ln.tasks.Wait()
	return ln.socket.file.Close()
}
