// Package cform lets a paired transport have one form among ucxgo workers, and another towards
// workers of C UCX.
package cform

import "github.com/ucxgo/ucxgo/uct"

// Interface is a [uct.Pairer] that can speak as C's transport of the same name does, with or
// without [uct.Caps.UCXWire]. Its Reachable takes the addresses of both forms.
type Interface interface {
	// AddressForC is Address in C's form.
	AddressForC() uct.Address
	// NewEndpointForC is NewEndpoint for a C peer.
	NewEndpointForC(h uct.Handler) (uct.PairedEndpoint, error)
}

// Domain is the [uct.Domain] of such a transport.
type Domain interface {
	// KeysSuitC marks the keys as being in C's form.
	KeysSuitC()
}
