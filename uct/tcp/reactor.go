package tcp

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/internal/kernel/waitset"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// These count calls of Progress.
const (
	// activePolls follow any traffic. Each makes a system call.
	activePolls = 512
	// While one socket has all the traffic, the others get one poll in fairPolls.
	fairPolls = 16
	// crowdPolls follow traffic on a second socket, and each asks epoll.
	crowdPolls = 64
	// At rest, one in restPolls asks epoll, since a program that keeps every CPU
	// busy may not run the netpoller for 10 ms.
	restPolls = 1024
)

// soloStreak reads and writes in a row make it worth taking a socket out of the
// epoll set, where each packet would cost a callback.
const soloStreak = 32

// reactor serves the sockets of one worker. While there is traffic it reads the
// hot socket directly. Otherwise it rests, and the worker's wait set watches our
// epoll set, for one shot. So packets wake no thread while we poll.
type reactor struct {
	signals atomic.Uint32
	active  int // polls left before resting
	crowd   int
	polls   uint
	hot     *endpoint
	streak  int  // its reads and writes since it became hot
	solo    bool // it is out of the epoll set, and so open, and neither paused nor blocked
	// gathering holds the endpoints that may have output to write.
	gathering []*endpoint
	// behind holds those that may have input to deliver.
	behind []*endpoint
	burst  bool // there has been such input since the last rest

	stack   *stack
	ifaces  []*iface
	sockets map[int32]*endpoint
	watched []*endpoint // see tick
	timer   ucs.Timer
	ticking bool

	epoll  int
	waits  *waitset.Set
	spent  bool // the one shot, until the next rest
	armed  atomic.Bool
	wake   func()
	events [64]unix.EpollEvent
	gather gather
}

// join adds an interface to its worker's reactor.
func (s *stack) join(i *iface) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i.reactor = s.reactors[i.params.Worker]; i.reactor == nil {
		if i.reactor, err = newReactor(s, i.params); err != nil {
			return err
		}
		if i.params.Worker != 0 {
			s.reactors[i.params.Worker] = i.reactor
		}
	}
	i.reactor.ifaces = append(i.reactor.ifaces, i)
	i.leads = len(i.reactor.ifaces) == 1
	return nil
}

func (s *stack) leave(i *iface) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := i.reactor
	i.leads = false
	if r.ifaces = slices.DeleteFunc(r.ifaces, func(o *iface) bool { return o == i }); len(r.ifaces) > 0 {
		r.ifaces[0].leads = true
		return
	}
	delete(s.reactors, i.params.Worker)
	r.close()
}

func newReactor(s *stack, p uct.Params) (*reactor, error) {
	r := &reactor{stack: s, wake: p.Wake, sockets: map[int32]*endpoint{}}
	var err error
	if r.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, setupError("epoll", err)
	}
	if r.waits, err = waitset.Join(p.Worker); err != nil {
		closeFD(r.epoll)
		return nil, err
	}
	if err := r.waits.AddOneShot(r.epoll, r.readable); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *reactor) close() {
	if r.timer != nil {
		r.timer.Stop()
	}
	r.armed.Store(false)
	r.waits.Remove(r.epoll)
	r.waits.Leave()
	closeFD(r.epoll)
}

// want adds a socket to the set, or changes its events.
func (r *reactor) want(op, fd int, events uint32) error {
	return unix.EpollCtl(r.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// change cannot fail, since it allocates nothing.
func (r *reactor) change(fd int, events uint32) { _ = r.want(unix.EPOLL_CTL_MOD, fd, events) }

// release closes a socket. A child between fork and exec would keep it in the set.
func (r *reactor) release(fd int) {
	_ = r.want(unix.EPOLL_CTL_DEL, fd, 0)
	delete(r.sockets, int32(fd))
	closeFD(fd)
}

// idles counts a poll, and reports whether it has nothing to do. It is inlined, as
// a worker pays for it whatever transport it talks over.
func (r *reactor) idles() bool {
	r.polls++
	return r.active|len(r.gathering)|len(r.behind)|int(r.signals.Load()) == 0 && r.polls%restPolls != 0
}

func (r *reactor) progress() (work int) {
	if r.signals.Load() != 0 {
		signals := r.signals.Swap(0)
		if signals&signalTick != 0 {
			work += r.tick()
		}
		if signals&signalRung != 0 {
			work += r.poll()
			r.active, r.spent = max(r.active, 1), true
		}
	}
	if len(r.gathering) > 0 {
		work += r.writeGathered()
	}
	if len(r.behind) > 0 {
		work += r.deliverHeld()
	}
	switch {
	case work > 0 && r.active > 1 && r.polls%fairPolls != 0:
		return work // a stream of short messages cannot afford a system call each time
	case r.active == 0:
		if r.polls%restPolls == 0 && len(r.sockets) > 0 {
			work += r.poll()
		}
		return work
	case r.crowd > 0:
		r.crowd--
		work += r.poll()
	case r.hot == nil || r.hot.paused || r.hot.out.blocked:
		work += r.poll()
	default:
		work += r.readHot()
	}
	if work > 0 && len(r.sockets) > 0 {
		r.active = activePolls
	} else if r.active--; r.active == 0 || len(r.sockets) == 0 {
		r.rest()
	}
	return work
}

// readHot also gives the other sockets their turn.
func (r *reactor) readHot() int {
	work := r.hot.read()
	switch r.streak += work; {
	case r.polls%fairPolls == 0:
		work += r.poll()
	case work == 0 && !r.solo && r.streak >= soloStreak && r.hot != nil && r.hot.state == open:
		r.solo = r.want(unix.EPOLL_CTL_DEL, r.hot.fd, 0) == nil
	}
	return work
}

// endSolo puts the hot socket back in the epoll set.
func (r *reactor) endSolo() {
	if r.streak = 0; !r.solo {
		return
	}
	e := r.hot
	r.solo = false
	if err := r.want(unix.EPOLL_CTL_ADD, e.fd, e.events); err != nil {
		e.stranded = setupError("epoll", err)
		e.watch()
	}
}

func (r *reactor) poll() (work int) {
	for _, event := range waitset.Ready(r.epoll, r.events[:]) {
		work++
		e := r.sockets[event.Fd]
		if e == nil {
			if n := slices.IndexFunc(r.ifaces, func(i *iface) bool { return i.listener == int(event.Fd) }); n >= 0 {
				r.ifaces[n].accept()
			}
			continue
		}
		r.heat(e)
		if event.Events&unix.EPOLLOUT != 0 {
			e.unblock()
		}
		// After a hang-up no more can come, so a pause would only hide the failure.
		if event.Events&^unix.EPOLLOUT != 0 && e.fd >= 0 {
			e.read()
		}
	}
	return work
}

// heat notes traffic on an endpoint.
func (r *reactor) heat(e *endpoint) {
	if r.hot != e && r.hot != nil {
		r.endSolo()
		r.crowd = crowdPolls
	}
	r.streak++
	r.hot, r.active = e, activePolls
}

func (r *reactor) writeGathered() int {
	work := len(r.gathering)
	for n, e := range r.gathering {
		r.gathering[n], e.out.listed = nil, false
		e.write(nil)
	}
	r.gathering = r.gathering[:0]
	return work
}

func (r *reactor) deliverHeld() (work int) {
	r.burst = true
	r.behind = slices.DeleteFunc(r.behind, func(e *endpoint) bool {
		if e.in.held {
			work += e.read()
		}
		e.behind = e.in.held
		return !e.behind
	})
	return work
}
