// Cost times one kind of ucp operation on softnic, for tools/bench:
//
//	UCX_TLS=rc_x scripts/softnic bin/cost TEST SIZE BURST MILLISECONDS
//
// One goroutine drives both workers and steps the adapter, whose time is left out.
// A test named blocking_* has the adapter on a thread of its own, and includes its time.
// It prints the microseconds of an operation in the median sample, the number of
// operations, and their heap allocations. testdata/cost.c does the same with C UCX.
package main
