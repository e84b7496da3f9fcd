package ucp

import (
	"context"

	"github.com/ucxgo/ucxgo/ucp/internal/rma"
)

// Remote is a peer's [Memory], as one endpoint reaches it.
type Remote rma.Remote

func (r *Remote) rma() *rma.Remote { return (*rma.Remote)(r) }

// Import takes the [Memory.Export] of a region of the peer's context. It may need
// the peer to be running; native operations on the result do not.
func (e *Endpoint) Import(ctx context.Context, key []byte) (*Remote, error) {
	future, err := e.StartImport(key)
	if err != nil {
		return nil, err
	}
	return future.Wait(ctx)
}

// StartImport starts an [Endpoint.Import].
func (e *Endpoint) StartImport(key []byte) (Future[*Remote], error) {
	return future[*Remote](rma.StartImport(e.core(), key))
}

// Len returns the size of the region in bytes.
func (r *Remote) Len() uint64 { return r.rma().Len() }

// Access returns the rights that the owner gave the region, also once it is closed.
func (r *Remote) Access() Access { return r.rma().Access() }

// Close releases the import. Operations that it overlaps may fail with
// ucs.ErrClosed. Closing the endpoint closes its regions too.
func (r *Remote) Close() error {
	r.rma().Close()
	return nil
}
