package gtest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/uct"
)

// Fabric is an ibmock fabric of hosts that are alike. The test's end closes it,
// and fails on whatever was left open. Faults are calls on the embedded fabric, or
// on a [Node]'s Host.
type Fabric struct {
	*ibmock.Fabric
	tb    testing.TB
	model ibmock.Description
	used  bool
}

// NewFabric starts a fabric whose hosts follow model, such as [ibmock.RoCEHost].
func NewFabric(tb testing.TB, model ibmock.Description) *Fabric {
	tb.Helper()
	f := &Fabric{Fabric: ibmock.NewFabric(ibmock.Options{}), tb: tb, model: model}
	tb.Cleanup(func() { require.NoError(tb, f.Close()) })
	return f
}

// NewHost adds a host: first the model itself, then twins with other addresses.
func (f *Fabric) NewHost() *ibmock.Host {
	f.tb.Helper()
	add := f.AddPeer
	if !f.used {
		add, f.used = f.AddHost, true
	}
	host, err := add(f.model)
	require.NoError(f.tb, err)
	return host
}

// NewNode is [NewNode] with the RDMA devices of a new host in place of o.Transports.
func (f *Fabric) NewNode(o ucp.Options) *Node {
	f.tb.Helper()
	host := f.NewHost()
	o.Transports = []uct.Transport{ucp.RDMATransport(host)}
	n := NewNode(f.tb, o)
	n.Host = host
	return n
}
