// Package ucp moves bytes into and out of another process's memory by the best
// path that the hardware has: shared memory within a host, and InfiniBand or RoCE
// between hosts. It also carries messages and streams, over those or over TCP.
//
// # Objects
//
// A [Context] owns devices and [Memory]. A [Worker] has an address, and connects to
// other workers to make [Endpoint]s. An endpoint imports the key of a peer's memory
// as a [Remote], which has put, get and atomics.
//
// Hand [Worker.Address] and [Memory.Export] to the peer by any means, or meet at a
// host and port with [Worker.Listen] and [Worker.Dial]. Closing an object closes
// what it owns, and closing twice is harmless.
//
// # Ways to move data
//
//   - [Remote.Put], [Remote.Get] and [Remote.Atomic64] are one-sided: the owner's
//     program takes no part. A [Batch] is many puts or gets with one completion,
//     and may end with a [Notice] to the owner. [Remote.PostPut] and [Remote.PostAtomic64]
//     are the cheapest: the next flush completes them.
//   - [Endpoint.SendTag] and [Worker.RecvTag] match messages by tag and mask.
//   - [Endpoint.SendActive] and [Worker.RecvActive] carry a header and a payload
//     to an id, and say whom to answer.
//   - [Endpoint.Stream] is a [net.Conn].
//
// Any slice serves as a local buffer. Memory from [Context.Alloc] is the fastest,
// on either side. [Context.RegisterFile] offers a file at that speed.
//
// # No slow fallback
//
// A put, get or atomic for which the target's software would have to run, as over
// TCP, is called emulated. It fails with [ucs.ErrNoZeroCopy], moves no byte, and
// says why each native path is out. Only [Options.AllowEmulation] lifts that rule;
// no setting does. [Remote.Explain] tells beforehand how an operation would travel.
//
// # Goroutines and requests
//
// Everything is safe from any goroutine. There is no progress loop to write and no
// callback: a goroutine that waits drives the transports, and a background one
// serves peers otherwise.
//
// For pipelines, the calls that move data have a twin whose name begins with Start.
// It returns a [Request] or a [Future], for which you wait exactly once.
//
// # Buffers and errors
//
// Once a call or a Wait has returned, for whatever reason, its context's end
// included, nothing touches the caller's buffer again. The one exception is a failed
// message whose buffer lies in a Memory with remote rights: see [Worker.RecvTag].
//
// Errors wrap the statuses of package [ucs], or the context's error. A peer's
// failure ends only its endpoint, and shows through [Endpoint.Done].
//
// # Settings and trust
//
// [NewContext] reads ucx.conf and UCX's environment variables, such as UCX_TLS;
// [Options.Config] adds the program's own. A worker admits those who hold its address
// or come through its listener, and who know [Options.Secret] if that is set.
// Nothing is encrypted.
//
// The manual is in the module's docs folder. guarantees.md there has the promises in full.
package ucp
