// Package ucp moves bytes into and out of another process's memory by the best
// path that the hardware has. Where no zero-copy path exists it returns
// [ucs.ErrNoZeroCopy], not a slow fallback.
//
// A [Context] owns devices and [Memory]. A [Worker] has an address, and connects
// to other workers' addresses to make [Endpoint]s. An endpoint imports the key of
// a peer's memory as a [Remote], which has put, get and atomics. It also sends
// tagged and active messages, which the peer's worker receives, and carries a stream.
//
// Everything is safe from any goroutine, and needs no progress loop. Once a call
// has returned or its [Request] has been waited for, for whatever reason, nothing
// touches the caller's buffer again. Errors wrap the statuses of package ucs.
package ucp
