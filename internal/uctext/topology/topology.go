// Package topology lets an adapter's interface say where a peer's port is, so that ucp tries
// the likeliest paths first.
package topology

// Locator is a [uct.Interface] on a port that it shares with other transports.
type Locator interface {
	// Locate takes the device address of a peer that is reachable.
	Locate(device []byte) Place
}

// Place is where a peer's port is.
type Place struct {
	// Port is the same for all transports on that port, whatever their settings.
	Port     string
	Distance Distance
}

// Distance says how much lies between two ports, as far as their addresses tell.
type Distance uint8

// The distances, nearest first.
const (
	SamePort Distance = iota
	SameSubnet
	Routed
	// LastResort is between a port that has been given no address and one that has. The former
	// is probably not meant to be used.
	LastResort
)

// Multihomed is a [uct.Interface] whose port may have further device addresses, for peers that
// cannot reach the first.
type Multihomed interface {
	// SecondDevice returns nil if there is none.
	SecondDevice() []byte
	// LinkLocalDevice returns nil if there is none, or if it is the first.
	LinkLocalDevice() []byte
	// NeedsLinkLocal reports whether a peer is best reached by its LinkLocalDevice. It takes the
	// peer's first device address.
	NeedsLinkLocal(peer []byte) bool
	// DeviceFor returns whichever of the three we reach a peer's device address from.
	DeviceFor(peer []byte) []byte
}
