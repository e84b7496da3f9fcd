// Package bulk is how ucp and a transport of ours move long payloads: with no buffer in
// between over a byte stream, and outside the worker's lock where the CPU copies them. The
// interfaces are optional. They follow ucp's headers and locking, which is why they are no
// part of package uct.
package bulk

import "github.com/ucxgo/ucxgo/uct"

// Copier is a [uct.TransferEndpoint] whose Put and Get make the copy before they return.
type Copier interface {
	// Copy is Put if direction is [uct.RemoteWrite], and else Get. Any goroutine may call
	// it at any time, even after the key or the endpoint is closed. If it reports false,
	// Put or Get tells why.
	Copy(t *uct.Transfer, direction uct.Access) (copied bool)
}

// PlaceHead is how much of a message a [Placer] needs to see.
const PlaceHead = 24

// Placer is a [uct.Handler] that can say where a large message belongs, so that a
// transport which reads from a stream needs no buffer in between.
type Placer interface {
	// Place gets the first [PlaceHead] bytes of a message of length bytes. It
	// returns the buffer for all but its first skip bytes, which are part of head;
	// or nil, and the message then goes to Receive as usual.
	//
	// Ask again for each read. If the answer is then nil, the rest of the message
	// is dropped. So it is if the buffer faults.
	Place(id uint8, head []byte, length int) (skip int, buf []byte)
	// Release gives back a buffer of Place. Between the two, do not block and do
	// not call the handler.
	Release()
	// Placed stands for Receive at the end of the message, and says whether all of
	// it went into the buffer.
	Placed(id uint8, head []byte, length int, whole bool)
}

// Splitter is an endpoint that sends a long payload faster in one call than in many.
type Splitter interface {
	// SendSplit cuts payload, which is not empty, into messages of
	// [uct.Endpoint.MaxMessage] bytes and a last one, and sends as many as it can, as
	// [uct.Endpoint.Send] would. It returns their bytes of payload: some, or an error.
	//
	// Each starts with header, of at most [PlaceHead] bytes, except that the part's
	// offset in payload is added to the little-endian uint64 at header[counter:].
	SendSplit(id uint8, header []byte, counter int, payload []byte) (int, error)
}

// PutTaker is an interface whose connections take the puts that C UCX's transport performs
// itself. Such a put names an address and a length, and no endpoint or key.
type PutTaker interface {
	// TakesPuts only marks the type.
	TakesPuts()
}

// PutTarget is a [uct.Handler] that allows such puts. With any other, one ends the connection.
type PutTarget interface {
	// BeginPut returns all the memory of a put, or nil to refuse it, which ends the
	// connection. Ask again for each read.
	BeginPut(address, length uint64) []byte
	// EndPut gives that memory back. Between the two, do not block and do not call the handler.
	EndPut()
}
