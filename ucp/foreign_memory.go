package ucp

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// CRegion is memory as a program built on C UCX names it.
type CRegion struct {
	// Address is the remote address of the first byte.
	Address, Length uint64
	// Access is what the owner allows.
	Access Access
	// Key is what ucp_rkey_pack makes and ucp_ep_rkey_unpack takes.
	Key []byte
}

// ExportC returns what a C peer needs to reach the memory. The address is random
// and not that of Bytes: whoever holds it has the region's rights.
func (m *Memory) ExportC() CRegion {
	c := m.context
	key, _ := wire.ParseKey(m.key) // our own
	key.Domains = slices.DeleteFunc(key.Domains, func(d wire.DomainKey) bool {
		return !slices.ContainsFunc(c.resources, func(r uct.Resource) bool {
			return r.Caps.UCXWire && c.domainIndex(r.Domain) == d.Domain
		})
	})
	return CRegion{Address: key.Base, Length: key.Length, Access: key.Access, Key: key.EncodeC()}
}

// ImportC makes memory of a C peer reachable, without waiting for the peer. C's
// keys have no bounds and C checks no emulated access, so a wrong Address or
// Length can corrupt or crash the peer.
func (e *Endpoint) ImportC(region CRegion) (*Remote, error) {
	e.worker.mu.Lock()
	defer e.worker.unlock()
	err := e.usable()
	if err == nil && !e.foreign {
		err = fmt.Errorf("%w: the peer is a ucxgo worker; use Import", ucs.ErrInvalid)
	}
	var r *Remote
	if err == nil {
		r, err = e.importC(region)
	}
	if err != nil {
		return nil, e.wrap("import", err)
	}
	return r, nil
}

func (e *Endpoint) importC(region CRegion) (*Remote, error) {
	if err := checkRegion(int(min(region.Length, math.MaxInt)), region.Access); err != nil {
		return nil, err
	}
	if region.Address == 0 || region.Address+region.Length < region.Address {
		return nil, fmt.Errorf("%w: no region has %d bytes at %#x", ucs.ErrInvalid, region.Length, region.Address)
	}
	key, err := wire.ParseCopy(region.Key, wire.ParseCKey)
	if err != nil {
		return nil, err
	}
	key.Base, key.Length, key.Access = region.Address, region.Length, region.Access
	r := e.newRemote(key)
	r.reimport()
	return r, nil
}

var errSlowImport = errors.New("the transport cannot import a key of C UCX at once")

// reimport finds the paths of a C peer's region on the lanes as they are now.
func (r *Remote) reimport() {
	e := r.endpoint
	r.closeKeys()
	e.remotes[r], r.paths = struct{}{}, make([]path, 0, len(e.lanes))
	for !r.postImports() {
		r.paths = append(r.paths, path{remote: r, err: errSlowImport})
	}
	for i := range r.paths {
		if p := &r.paths[i]; p.pending {
			p.err = errSlowImport
		}
	}
	r.route = e.routeTo(r)
}

// foreignRegion is peerRegion for a part of a rendezvous with C, whose keys are
// good for one message only. The part closes it when it ends.
func (o *op) foreignRegion(need Access) *Remote {
	if !o.endpoint.hasRMA() {
		return nil
	}
	r, err := o.endpoint.importC(CRegion{Address: o.address, Length: o.Length, Access: need, Key: o.key})
	if err != nil {
		return nil
	}
	r.cached, o.result.remote = true, r
	return r
}
