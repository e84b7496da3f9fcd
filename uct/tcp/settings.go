package tcp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
)

var (
	settings    = config.NewTable("TCP", "TCP transport", nil)
	familiesKey = config.Declare(settings, "AF_PRIO", "inet,inet6", config.List(config.Enum("inet", "inet6")),
		"Address families, best first. A device uses one address of each.")
	netdevsKey = config.Declare(settings, "NETDEVS", "all", configtype.Devices(),
		"Network links that tcp uses, or with a leading ^ does not, among those that UCX_NET_DEVICES allows.\n"+
			"With lo, tcp stays on loopback and RDMA devices stay in use.")
	portsKey = config.Declare(settings, "PORT_RANGE", "0",
		config.Type[portRange]{Syntax: "port, or range such as 7000-7099", Parse: parsePorts, Format: portRange.String},
		"Ports to listen on. Each worker takes one for each address. With 0 the system chooses.")
)

// leftOut is [uct.Env.Excluded] for tcp's own list.
func leftOut(cfg *config.Config, device string) error {
	if list := netdevsKey.Get(cfg); !list.Allows(device) {
		return cause.Errorf(cause.LeftOut, "left out by %s=%s", netdevsKey.Name(), list)
	}
	return nil
}

// warnOfUnused tells of the links that tcp's own list names, and that it does not use.
func warnOfUnused(env uct.Env, resources []uct.Resource, dropped []uct.Dropped) {
	for _, item := range netdevsKey.Get(env.Config).Named() {
		if slices.ContainsFunc(resources, func(r uct.Resource) bool { return item.Selects(r.Device) }) {
			continue
		}
		why := errors.New("no link of that name has an IP address")
		if i := slices.IndexFunc(dropped, func(d uct.Dropped) bool { return item.Selects(d.Device) }); i >= 0 {
			why = dropped[i].Reason
		}
		if cause.Of(why) != cause.LeftOut { // the list only narrows what the others allow
			env.Log.Warn(fmt.Sprintf("%s names %s, which cannot be used: %v", netdevsKey.Source(env.Config), item.Text, why))
		}
	}
}

type portRange struct{ first, last uint16 }

func parsePorts(text string) (portRange, error) {
	from, to, ranged := strings.Cut(text, "-")
	if !ranged {
		to = from
	}
	first, err1 := strconv.ParseUint(from, 10, 16)
	last, err2 := strconv.ParseUint(to, 10, 16)
	switch {
	case err1 != nil || err2 != nil:
		return portRange{}, errors.New("a port is a number from 0 to 65535")
	case first > last:
		return portRange{}, errors.New("a range runs upwards")
	}
	return portRange{uint16(first), uint16(last)}, nil
}

func (r portRange) String() string {
	if r.first == r.last {
		return strconv.Itoa(int(r.first))
	}
	return fmt.Sprintf("%d-%d", r.first, r.last)
}
