// Package soak is a long test: many goroutines and processes move verified data
// on every transport, through kills, reconnects, deadlines and garbage collections.
// Run it with "make soak".
package soak
