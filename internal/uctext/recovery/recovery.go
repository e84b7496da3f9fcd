// Package recovery lets a [uct.Caps.Breakable] transport say more about a broken connection
// than uct asks for. Without it ucp notices a dead path later, and gives up on more atomics.
package recovery

import (
	"errors"

	"github.com/ucxgo/ucxgo/uct"
)

var (
	// ErrRefused marks the failure of a request whose key, range or right the peer's device has
	// refused, and of its connection. Unless it was a get, that device has performed no later request.
	ErrRefused = errors.New("refused by the peer's device")
	// ErrReset marks a failure that says nothing against the path or the peer.
	ErrReset = errors.New("broken by a request")
)

// Halter is an endpoint whose device acknowledges messages before Progress has seen them.
type Halter interface {
	// Halt makes the device take no more, and hands over what it has taken, which Close would
	// drop. It calls the interface's handlers as Progress does.
	Halt()
}

// Retainer is an endpoint that keeps each message until the peer acknowledges it, so that ucp need
// not copy any. The peer's handler has such a message, or gets it from [Halter.Halt].
type Retainer interface {
	// Undelivered comes right before Close, and after Halt if there is one. It returns the last
	// messages that were sent, oldest first: at least those that are not acknowledged, as far
	// as they can still be read.
	Undelivered() []Message
}

// Message is one that a [Retainer] gives back.
type Message struct {
	ID   uint8
	Data []byte
}

// Numbered is a [uct.Poster] whose requests succeed in the order of their numbers, which wrap.
type Numbered interface {
	// Newest returns the number of the last request.
	Newest() uint32
	// Succeeded returns the number up to which all are known to have succeeded. After
	// [ErrRefused], the next is that of the refused request.
	Succeeded() uint32
	// Unconfirmed follows Halt. It returns the last posts, oldest first: at least those that
	// are not known to have succeeded.
	Unconfirmed() []Post
}

// Post is a put of Data, or else an atomic. Both have the Atomic's Address.
type Post struct {
	Request uint32
	Data    []byte
	Atomic  uct.Atomic
}

// Handler is a [uct.Handler] that can look for another path before this one has failed.
// It takes messages after Failed too, until the endpoint is closed.
type Handler interface {
	// Stalled says that our port is down, or that requests do not move. It is called inside
	// Progress. lasting is set if that has gone on for longer than a port takes to come back.
	Stalled(lasting bool)
}
