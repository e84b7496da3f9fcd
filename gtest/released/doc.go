// Package released checks that workers of the released commit and today's still talk.
//
// make test-released compiles these tests against both, so they may use only what the
// release has. Today's binary starts the other, and the two run the same case.
package released
