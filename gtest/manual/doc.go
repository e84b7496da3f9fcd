// Package manual has only tests, which check the README, docs and package comments
// against the code.
package manual
