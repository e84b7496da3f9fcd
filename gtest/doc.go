// Package gtest holds conformance suites and fixtures, for the tests of ucxgo
// and for those of programs and transports that are built on it.
//
// [Transport] checks a transport against the contract of package uct, and [RMA]
// checks ucp's promises on top of one. A [Node] is a ucp worker for a test. [Clock]
// is time that a test moves by hand.
package gtest
