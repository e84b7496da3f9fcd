package ud_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

// network is a kind of port, and the settings that choose it.
type network struct {
	name     string
	host     ibmock.Description
	settings []string
}

func networks() []network {
	narrow := ibmock.RoCEHost()
	narrow.Devices[0].CQESize = 64
	return []network{
		{"IPv4", ibmock.RoCEHost(), nil},
		{"IPv6", narrow, []string{"UCX_IB_GID_INDEX=5"}},
		{"InfiniBand", ibmock.InfiniBandHost(), nil},
	}
}

func TestConformance(t *testing.T) {
	for _, n := range networks() {
		t.Run(n.name, func(t *testing.T) {
			gtest.Transport(t, func(t *testing.T) gtest.Pair {
				fabric := newFabric(t, 1)
				side := func(host *ibmock.Host, err error) gtest.Side {
					require.NoError(t, err)
					return gtest.Side{Transport: ib.New(ib.Options{Provider: host}, adapter.Seal(protocol(t))), Config: gtest.Env(n.settings...)}
				}
				// Some subtests wait out the peer timeout, which is a third of this.
				return gtest.Pair{A: side(fabric.AddHost(n.host)), B: side(fabric.AddPeer(n.host)), Timeout: 1500 * time.Millisecond}
			})
		})
	}
}
