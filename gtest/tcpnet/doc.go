// Package tcpnet tests how tcp finds a path between hosts, each of which is a
// network namespace, and another when that breaks. See make test-netns.
package tcpnet
