// Package gtest holds conformance suites and fixtures, for the tests of ucxgo
// and for those of programs and transports that are built on it.
//
// A [Node] is a ucp worker for a test, and a [Fabric] puts nodes on mock RDMA
// hardware; docs/ibmock.md shows how. [Clock] is time that a test moves by hand.
//
// [Transport] checks a transport against the contract of package uct, and [RMA] and
// [Messages] check ucp's promises on top of one. A later release may add checks.
package gtest
