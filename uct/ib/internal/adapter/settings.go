package adapter

import (
	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// Settings is the UCX_IB_ table, from which each protocol's descends.
var Settings = config.NewTable("IB", "InfiniBand and RoCE", nil)

// The sizes of queues. A protocol reads them through Via or Override.
var (
	SendQueueKey = config.Declare(Settings, "TX_QUEUE_LEN", "256", config.Count(16, 16384),
		"How many requests a send queue holds. The default shrinks where locked memory is short.")
	receiveQueueKey = config.Declare(Settings, "RX_QUEUE_LEN", "auto", config.OrAuto(config.Count(16, 65535)),
		"How many receive buffers a worker posts on a port. They count as locked memory.\n"+
			"auto is from 16 to 1024, by the limit on that and the number of ports.")
	InlineKey = config.Declare(Settings, "TX_MIN_INLINE", "64", config.Size(0, 1024),
		"How many bytes a send request should be able to hold in itself.")
	InlineResponseKey = config.Declare(Settings, "TX_INLINE_RESP", "0", config.Size(0, 64),
		"The largest reply to a get or atomic that may arrive inside its completion.")
)

const (
	defaultMTU = "default"

	reachByRoute  = "route"
	reachBySubnet = "local_subnet"
	reachAll      = "all"
)

var (
	// A port has one GID table, so these have no form for each protocol.
	gidIndexKey = config.DeclareLocal(Settings, "GID_INDEX", "auto", config.OrAuto(config.Int(0, 65535)),
		"The entry of each port's GID table to send from. On RoCE it sets the version, source address and VLAN.")
	subnetsKey = config.DeclareLocal(Settings, "ROCE_SUBNETS", "all", configtype.Subnets(),
		"Subnets from which a RoCE GID is chosen, or with a leading ^ is not.")
	netdevsKey = config.DeclareLocal(Settings, "ROCE_NETDEVS", "all", configtype.Devices(),
		"Network links, such as eth2.100, from which a RoCE GID is chosen, or with a leading ^ is not.")
	flidKey = config.DeclareLocal(Settings, "FLID_ROUTE", "y", config.Bool(),
		"Whether to reach other InfiniBand subnets through routers, where both ports have a GID with a FLID.")

	pathsKey = config.DeclareLocal(Settings, "NUM_PATHS", "auto", config.OrAuto(config.Count(1, 16)),
		"How many queue pairs of one port share a large put or get.\n"+
			"auto is the number of a bond's ports, and at least 2 from 400 Gb/s on.")
	relaxedKey = config.DeclareLocal(Settings, "PCI_RELAXED_ORDERING", "auto", configtype.Ternary(),
		"Whether an adapter may reorder its accesses to memory that no peer can write to. auto is so on AMD CPUs.\n"+
			"yes and try also register other memory a second time, for use as a local buffer.")

	slKey = config.Declare(Settings, "SL", "auto", config.OrAuto(config.Int(0, 15)),
		"Service level. On RoCE its low 3 bits are the VLAN priority.\n"+
			"auto is 0, or for the mlx5 transports on InfiniBand the lowest that suits AR_ENABLE.")
	adaptiveKey = config.Declare(Settings, "AR_ENABLE", "auto", configtype.Ternary(),
		"Whether the mlx5 transports want an SL with adaptive routing on InfiniBand.\n"+
			"yes and no insist, try prefers one, and auto does not care.")
	trafficClassKey = config.Declare(Settings, "TRAFFIC_CLASS", "auto", config.OrAuto(config.Int(0, 255)),
		"Traffic class. On RoCE v2 it is the IP ToS byte, four times the DSCP.\n"+
			"auto is 0, but on RoCE v2 the port's own setting or else 106.")
	hopLimitKey = config.Declare(Settings, "HOP_LIMIT", "255", config.Int(0, 255),
		"Hop limit of packets that have a global or IP header.")
	pkeyKey = config.Declare(Settings, "PKEY", "auto", config.OrAuto(configtype.Hex(partitionMask)),
		"InfiniBand partition, without the membership bit.\n"+
			"auto takes the first of which the port is a full member, or else the first.")
	pathMTUKey = config.Declare(Settings, "PATH_MTU", defaultMTU, config.Enum(defaultMTU, "512", "1024", "2048", "4096"),
		"An upper bound on the path MTU, which is otherwise the smaller of the two ports'.")
	globalKey = config.Declare(Settings, "IS_GLOBAL", "n", config.Bool(),
		"Send a global routing header on InfiniBand even where none is needed.")
	reachabilityKey = config.Declare(Settings, "ROCE_REACHABILITY_MODE", reachByRoute,
		config.Enum(reachByRoute, reachBySubnet, reachAll),
		"Which RoCE v2 peers are tried: those to which the GID's link has a route, those in its subnet, or all.")
)
