package ring

// Duplex is the two rings of a connection. The transport that owns them lends them
// to ucp, which spares short messages a few calls by using them in its place,
// between two calls of the transport and until the endpoint has failed.
type Duplex struct {
	Rx Reader
	Tx Writer
	// Polled is set while the transport's Progress looks at the rings. It then reads
	// Rx when that is Due, and flushes Tx.
	Polled bool
	// Bell wakes the other side.
	Bell func()
}

// Lender is an endpoint that has a [Duplex].
type Lender interface {
	Rings() *Duplex
}
