package nixl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs"
)

// What strangers can make an agent hold by sending it metadata.
const (
	maxPeers = 16384
	maxHeld  = 256 << 20
)

// peer is an agent that we have loaded.
type peer struct {
	address []byte
	link    *link
	regions regionTable
	weight  int
}

// Load takes a peer's metadata, and returns its name. It begins to connect, and does not wait.
//
// Metadata of a known peer adds to its regions, and renews their keys. If it has another
// address, the peer has restarted, and all that was known of it is forgotten. After an error
// nothing has changed.
func (a *Agent) Load(metadata []byte) (name string, err error) {
	m, err := parseMetadata(metadata)
	if err == nil {
		err = a.load(m)
	}
	if err != nil {
		return "", wrap("load", m.name, err)
	}
	return m.name, nil
}

func (a *Agent) load(m metadata) error {
	if m.name == a.name {
		return fmt.Errorf("%w: that is the agent's own name", ucs.ErrInvalid)
	}
	// Sorting many regions is slow, so that runs outside a.mu, where it holds up no transfer.
	a.loading.Lock()
	defer a.loading.Unlock()
	var earlier regionTable
	known, err := a.lookUp(m.name)
	if err != nil && m.address == nil {
		return fmt.Errorf("%w, and this partial metadata has no address", err)
	}
	if m.address == nil || bytes.Equal(m.address, known.address) {
		m.address, earlier = known.address, known.regions
	}
	regions, replaced := earlier.with(m.regions)
	err = a.install(m.name, peer{address: m.address, regions: regions, weight: len(m.address) + regions.weight()})
	if err != nil {
		return err
	}
	for _, r := range replaced {
		r.release()
	}
	return nil
}

// install gives p a link, and puts it in the place of any peer of that name.
func (a *Agent) install(name string, p peer) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	old, known := a.peers[name]
	held := a.held - old.weight + p.weight
	switch {
	case a.closed():
		return errClosed
	case !known && len(a.peers) >= maxPeers:
		return fmt.Errorf("%w: the agent has %d peers; forget some", ucs.ErrLimit, maxPeers)
	case held > maxHeld:
		return fmt.Errorf("%w: the peers' metadata would take more than %d MiB; forget some", ucs.ErrLimit, maxHeld>>20)
	case known && bytes.Equal(old.address, p.address):
		p.link = old.link
	default:
		p.link, err = a.connect(p.address)
		if err != nil {
			return err
		}
	}
	a.peers[name], a.held = p, held
	if !known {
		close(a.loaded)
		a.loaded = make(chan struct{})
	} else if p.link != old.link {
		a.tasks.Go(old.link.abandon)
	}
	return nil
}

func (a *Agent) lookUp(name string) (peer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lookUpLocked(name)
}

func (a *Agent) lookUpLocked(name string) (peer, error) {
	p, known := a.peers[name]
	switch {
	case a.closed():
		return peer{}, errClosed
	case !known:
		return peer{}, ErrUnknownPeer
	}
	return p, nil
}

// reach is lookUp, but connects again if the peer's link has ended.
func (a *Agent) reach(name string) (peer, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p, err := a.lookUpLocked(name)
	if err != nil || !p.link.ended() {
		return p, err
	}
	if p.link, err = a.connect(p.address); err == nil {
		a.peers[name] = p
	}
	return p, err
}

var errDisplaced = fmt.Errorf("%w: its metadata was forgotten or replaced meanwhile", ucs.ErrPeerFailed)

// use calls f with a peer's endpoint and regions.
func (a *Agent) use(ctx context.Context, name string, f func(*ucp.Endpoint, regionTable) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p, err := a.reach(name)
	if err != nil {
		return err
	}
	ep, err := p.link.endpoint(ctx)
	if err == nil {
		err = f(ep, p.regions)
	}
	if errors.Is(err, ucs.ErrClosed) && !a.closed() {
		return errDisplaced
	}
	return err
}

// Forget drops all that is known of a peer, if anything is. It closes the connection to it as
// [ucp.Endpoint.Close] does, and so waits for the transfers that have begun. The peer can still
// reach the agent.
func (a *Agent) Forget(peer string) error {
	if l := a.remove(peer); l != nil {
		return wrap("forget", peer, l.close())
	}
	return nil
}

// remove returns the link of the peer that it has removed, or nil.
func (a *Agent) remove(name string) *link {
	a.loading.Lock()
	defer a.loading.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.peers[name]
	delete(a.peers, name)
	a.held -= p.weight
	return p.link
}

// Await returns once a peer is loaded, as [Agent.Serve] does it for those that call.
func (a *Agent) Await(ctx context.Context, peer string) error {
	for {
		a.mu.Lock()
		_, err := a.lookUpLocked(peer)
		loaded := a.loaded
		a.mu.Unlock()
		if !errors.Is(err, ErrUnknownPeer) {
			return wrap("await", peer, err)
		}
		select {
		case <-loaded:
		case <-a.life.Done():
		case <-ctx.Done():
			return wrap("await", peer, ctx.Err())
		}
	}
}

// Peers returns the names of those that are loaded, sorted.
func (a *Agent) Peers() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Keys(a.peers))
}

// Regions returns those that a peer's metadata has listed, in a list for each kind. They are
// sorted by kind, device and address, and not in the order of their registration.
func (a *Agent) Regions(peer string) ([]DescList, error) {
	p, err := a.lookUp(peer)
	return p.regions.lists(), wrap("regions", peer, err)
}
