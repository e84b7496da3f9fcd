package rma

import (
	"errors"
	"fmt"
	"math"

	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
)

// ImportC makes memory of a C peer reachable, without waiting for the peer.
func ImportC(ce *core.Endpoint, region mem.CRegion) (*Remote, error) {
	w := ce.Worker()
	w.Lock()
	defer w.Unlock()
	if err := ce.Usable(); err != nil {
		return nil, ce.Wrap("import", err)
	}
	if ce.Can(core.BoundedKeys) {
		return nil, ce.Wrap("import", fmt.Errorf("%w: the peer is a ucxgo worker; use Import", ucs.ErrInvalid))
	}
	r, err := Of(ce).importC(region)
	if err != nil {
		return nil, ce.Wrap("import", err)
	}
	return r, nil
}

func (e *Endpoint) importC(region mem.CRegion) (*Remote, error) {
	if err := mem.CheckRegion(int(min(region.Length, math.MaxInt)), region.Access); err != nil {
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

// reimport finds the paths of a region on the lanes as they are now. It uses only those
// whose transport needs no answer from the peer.
func (r *Remote) reimport() {
	e := r.endpoint
	r.closeKeys()
	e.remotes[r], r.paths = struct{}{}, make([]*path, 0, len(e.core.Lanes()))
	for !r.postImports() {
		r.paths = append(r.paths, &path{remote: r, err: errSlowImport})
	}
	for _, p := range r.paths {
		if p.pending {
			p.err = errSlowImport
		}
	}
	r.route = e.routeTo(r)
	if !r.closed {
		r.findDirectPath()
	}
}
