// Package peertest tests a live ucp worker against scripted peers: one that speaks
// C UCX's protocol without libucp, and a ucxgo worker whose messages a test writes.
// It has only tests. They use ucp's public API, and learn every id from the wire.
package peertest
