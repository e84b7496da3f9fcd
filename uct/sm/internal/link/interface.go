// Package link connects two processes of one host, for shm and cma.
//
// A link is a connection to an abstract Unix socket, or else a passed socket pair,
// and a memfd with a ring for each direction.
//
// Messages go through the rings. The socket carries the memfd,
// the bell that wakes a sleeping side and the import of regions, and its end
// tells that the peer is gone. The worker's wait set serves the socket and leaves
// news for Progress; it never touches a ring.
package link

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/kernel/mmap"
	"github.com/ucxgo/ucxgo/internal/kernel/waitset"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

const (
	// Every sweepPeriod looks at a ring, those that stayed idle are left to the
	// bell, except that keepPolling links cost too little to be worth a wake-up.
	sweepPeriod = 1 << 15
	keepPolling = 4
	// batch is the most messages that one Progress takes from one ring. It stops after
	// shortBatch of them if those have filled longRecords bytes, as each is a long copy.
	batch       = 32
	shortBatch  = 4
	longRecords = 32 << 10
)

// Config is what a transport makes of links.
type Config struct {
	Name     string
	Host     Host
	RingSize int // of the links that we dial
	Log      *zap.Logger
	Clock    ucs.Clock
	// PeerTimeout is how long a dialer may take to send its hello.
	PeerTimeout time.Duration
	// Wrap returns the transport's endpoint for a new link.
	Wrap func(*Link) Endpoint
}

// Endpoint is a transport's side of a [Link], which it embeds.
type Endpoint interface {
	uct.Endpoint
	// Serve answers an admitted peer, on a goroutine of the link. It returns the
	// result of grant, which does not wait, or else [ucs.ErrAccess].
	Serve(q Query, grant func(Grant) error) error
	// Disconnected is called once, before the link reports its failure or at the
	// end of its Close. The peer can tell by then, and Serve is called no more.
	Disconnected()
}

// Interface implements [uct.Dialer].
type Interface struct {
	polled  []*Link
	looks   int // at rings, since the last sweep
	hasNews atomic.Bool
	armed   atomic.Bool
	trimmer trimmer

	Config
	params   uct.Params
	name     [nameSize]byte
	links    map[*Link]struct{}
	listener *listener     // nil once closed
	pending  chan struct{} // has an element for each connection that Progress has yet to adopt
	waits    *waitset.Set
	inbox    inbox // for the wait set's handlers, which run one at a time

	mu    sync.Mutex
	news  []*Link // each at most once
	spare []*Link // Progress's, to swap with news
}

// Open starts listening under a random name.
func Open(c Config, p uct.Params) (uct.Interface, error) {
	i := &Interface{Config: c, params: p, links: map[*Link]struct{}{}}
	i.pending = make(chan struct{}, mmap.ShareOfDescriptors(maxPending, 8))
	rand.Read(i.name[:])
	var err error
	if i.waits, err = waitset.Join(p.Worker); err != nil {
		return nil, err
	}
	if i.listener, err = listen(i); err != nil {
		i.waits.Leave()
		return nil, err
	}
	return i, nil
}

// post has Progress look at l. Any goroutine may call it.
func (i *Interface) post(l *Link) {
	i.mu.Lock()
	if !l.posted {
		l.posted = true
		i.news = append(i.news, l)
	}
	i.mu.Unlock()
	i.announce()
}

// announce has Progress look for news. Any goroutine may call it.
func (i *Interface) announce() {
	i.hasNews.Store(true)
	// Arm sets armed and then reads hasNews, so one of us sees the other.
	if i.armed.Swap(false) {
		i.params.Wake()
	}
}

func (i *Interface) takeNews() []*Link {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.spare)
	i.news, i.spare = i.spare[:0], i.news
	for _, l := range i.spare {
		l.posted = false
	}
	i.hasNews.Store(false)
	return i.spare
}

// Progress implements [uct.Interface].
func (i *Interface) Progress() (n int) {
	if i.hasNews.Load() {
		for _, l := range i.takeNews() {
			if l.state == arriving {
				i.adopt(l)
			}
			if l.state == open {
				l.readNews()
			}
			n++
		}
		i.trim()
	}
	// Backwards, because a link that fails leaves the list.
	for _, l := range slices.Backward(i.polled) {
		if l.chores() || l.Rx.Ready() {
			n += l.progress()
		} else {
			l.streamEnd = 0
		}
	}
	if !i.trimmer.ticking {
		i.notePolled()
	}
	if i.looks += len(i.polled); i.looks >= sweepPeriod {
		i.sweep()
	}
	return n
}

// adopt hands the worker a link that a peer dialed.
func (i *Interface) adopt(l *Link) {
	<-i.pending
	i.add(l)
	if l.handler = i.params.Accept(l.endpoint); l.handler == nil {
		_ = l.Close()
		return
	}
	l.watch()
}

func (i *Interface) add(l *Link) {
	l.state, l.endpoint = open, i.Wrap(l)
	i.links[l] = struct{}{}
}

func (i *Interface) poll(l *Link) {
	if !l.Polled {
		l.Polled = true
		i.polled = append(i.polled, l)
	}
}

func (i *Interface) unpoll(l *Link) {
	if l.Polled {
		l.Polled = false
		k := slices.Index(i.polled, l)
		i.polled = slices.Delete(i.polled, k, k+1)
	}
}

func (i *Interface) sweep() {
	i.looks = 0
	if len(i.links) > 0 { // a program that keeps every CPU busy may not run the netpoller for 10 ms
		i.waits.Poll()
	}
	spare := len(i.polled) - keepPolling
	i.polled = slices.DeleteFunc(i.polled, func(l *Link) bool {
		if moved := l.traffic() + 1; l.swept != moved {
			l.swept = moved
			return false
		}
		l.check()
		if spare <= 0 || l.chores() || l.blocked || !l.Rx.Sleep() {
			return false
		}
		spare--
		i.noteUse(l)
		l.Polled = false
		return true
	})
}

// Arm implements [uct.Interface]. Links that are not polled are armed already.
func (i *Interface) Arm() bool {
	i.armed.Store(true)
	idle := !i.hasNews.Load()
	for _, l := range i.polled {
		idle = l.arm() && idle
	}
	if !i.trimmer.ticking {
		i.notePolled()
	}
	return idle
}

// Close implements [uct.Interface].
func (i *Interface) Close() error {
	if i.listener == nil {
		return nil
	}
	err := i.listener.close()
	i.listener = nil
	for l := range i.links {
		err = errors.Join(err, l.Close())
	}
	for _, l := range i.takeNews() {
		if l.state == arriving {
			err = errors.Join(err, l.shared.Release())
		}
	}
	i.waits.Leave()
	return err
}
