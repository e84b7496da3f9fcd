package core

import (
	"fmt"
	"net"

	"github.com/ucxgo/ucxgo/uct"
)

// Network is the name that addresses and errors give to package net.
const Network = "ucx"

// workerAddr names an end of a connection that no listener has made.
type workerAddr uint64

func (workerAddr) Network() string { return Network }

func (a workerAddr) String() string {
	if a == 0 { // a C peer may send before it says who it is
		return "unnamed"
	}
	return fmt.Sprintf("%016x", uint64(a))
}

// PeerName is how logs and errors name the peer. It needs no lock.
func (e *Endpoint) PeerName() string { return workerAddr(e.peer.Worker).String() }

// Addrs returns those of the endpoint's socket, or else the workers' ids.
func (e *Endpoint) Addrs() (local, remote net.Addr) {
	if e.socket == nil {
		return workerAddr(e.worker.ID), workerAddr(e.peer.Worker)
	}
	return e.socket.Local, e.socket.Remote
}

// LaneInfo is ucp.Lane.
type LaneInfo struct {
	Transport, Device string
	Path              string
	Messages          bool
}

// DescribeLanes describes the open lanes.
func (e *Endpoint) DescribeLanes() (lanes []LaneInfo) {
	for l := range e.OpenLanes() {
		info := LaneInfo{Transport: l.Iface.Name, Device: l.Iface.Device, Messages: l == e.messages}
		if path, ok := l.conn.(fmt.Stringer); ok {
			info.Path = path.String()
		}
		lanes = append(lanes, info)
	}
	return lanes
}

// DescribeConn names a connection of an interface, with its path if the transport gives one.
func DescribeConn(iface *Iface, conn uct.Endpoint) string {
	if path, ok := conn.(fmt.Stringer); ok {
		return fmt.Sprintf("%s (%s)", iface, path)
	}
	return iface.String()
}
