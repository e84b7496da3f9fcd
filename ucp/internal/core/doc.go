// Package core is what all of ucp's protocols share: a worker's lock and polling,
// endpoints and their lanes, requests, and the queues in which work waits for a transport.
//
// It knows no protocol. A protocol registers a [Handler] for each of its message ids,
// keeps its state for an endpoint in a [Slot], embeds a [Request] in each of its
// operations, and hands [Work] to a [Queue]. A [Handshake] brings an endpoint up.
//
// # The lock
//
// One lock guards a worker, its interfaces, its endpoints and all protocols' state. Every
// function of this package and of the protocols expects it to be held, unless its comment
// says that it takes the lock or needs none.
//
//   - No code of the user's runs under it. The logger is called from another goroutine.
//   - Nothing slow runs under it; see [Request.Offload] and [Budget].
//   - A handler runs inside a transport, so it must not call one. It queues a message with
//     [Lane.Queue], or leaves a [Task] or a function for when the transport has returned.
//   - [Worker.Unlock] runs what was left in this way.
//   - The memory registry's lock is taken after it, never before.
package core
