// Package model is a test that runs seeded random programs over the whole API of
// ucp, on every transport, and checks them against docs/guarantees.md and
// docs/messages.md. It uses the public API alone.
//
// A program is a series of steps, which program_test.go lists. A step begins a
// call, waits for one or gives it up, closes something, or disturbs the path. Calls
// overlap, and each is checked when it returns. The files, without their _test.go:
//
//	model, tally           run programs side by side, and count what succeeded
//	program, trace, finish one program: its steps, their record, and its end
//	random                 its choices
//	report                 what a failure prints
//	route, fault, pause    the transports and settings, and what goes wrong on them
//	rail                   ports that go down, broken queue pairs, revoked regions
//	clock                  cuts short the wait for a peer that has gone without a word
//	congest                full queues and exhausted credit
//	call, errors           a call's life, and which errors it may give
//	buffer, memory, size   what calls are given; nothing touches a returned buffer
//	connect, dial, close   workers, endpoints and listeners
//	inspect                calls that only ask
//	rma, atomic, slot      one-sided operations, and what their targets must hold
//	send, receive          messages: the right bytes, once
//	claim, order           reading one later; the order of matching
//	stream                 the same for streams
//
// To add an operation or a fault, write a method of program and list it in steps.
// To add a transport, list it in routes.
package model
