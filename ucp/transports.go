package ucp

import (
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/mlx5"
	"github.com/ucxgo/ucxgo/uct/ib/rc"
	"github.com/ucxgo/ucxgo/uct/ib/ud"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
	"github.com/ucxgo/ucxgo/uct/sm"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

// DefaultTransports returns the built-in transports. Append to it to add one of
// your own to [Options.Transports].
func DefaultTransports() []uct.Transport {
	return []uct.Transport{sm.Self(), sm.Shm(), sm.CMA(), RDMATransport(nil), tcp.New()}
}

// RDMATransport returns the built-in RDMA protocols on the devices of a provider,
// such as an ibmock host. With nil they are this machine's.
func RDMATransport(devices verbs.Provider) uct.Transport {
	return ib.New(ib.Options{Provider: devices}, mlx5.RC(), rc.New(), mlx5.UD(), ud.New())
}
