// Package interop holds only tests. They run ucxgo against a program built on C
// UCX, testdata/peer.c: see make test-interop.
package interop
