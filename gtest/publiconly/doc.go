// Package publiconly tests ucp over the built-in transports with their private
// extensions hidden, so that the two meet through package uct alone.
package publiconly
