// Package tcpnet tests how tcp finds a path between hosts, each of which is a
// network namespace. See make test-netns.
package tcpnet
