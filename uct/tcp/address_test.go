package tcp

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/kernel/hostid"
	"github.com/ucxgo/ucxgo/uct"
)

func TestHostID(t *testing.T) {
	boot := [16]byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 0x10, 0x20, 0x30, 0x40, 0x50, 0x60}
	const id = 0x0708_0506_01020304 ^ 0x605040302010_090a
	require.Equal(t, host{id: id}, newHost(hostid.ID{Boot: boot, Namespace: 0xf0000080}))
	require.Equal(t, host{id | 1<<63, 0xf000014c}, newHost(hostid.ID{Boot: boot, Namespace: 0xf000014c}))
}

func TestAddressesOfC(t *testing.T) {
	h := host{0xb3760d637c4c5cee, 0xf000014c}
	for device, want := range map[string]string{
		"0102 ee5c4c7c630d76b3 4c0100f0":          "127.0.0.1:38493", // captured from UCX 1.22
		"010a ee5c4c7c630d76b3 4c0100f0 00000000": "[::1]:38493",
		"0002 0a010203":                           "10.1.2.3:38493",
		"000a fd000000000000000000000000000007":   "[fd00::7]:38493",
		"0102 ee5c4c7c630d76b3 4d0100f0":          "", // another namespace
		"0102 ef5c4c7c630d76b3 4c0100f0":          "", // another host
		"0002 7f000001":                           "",
		"0002 00000000":                           "",
		"0002 e0000001":                           "",
		"000a 0a010203":                           "",
	} {
		got, err := h.parseAddress(uct.Address{Device: unhex(device), Interface: unhex("965d")})
		if want == "" {
			require.Error(t, err, device)
		} else {
			require.NoError(t, err, device)
			require.Equal(t, target{at: netip.MustParseAddrPort(want)}, got)
		}
	}
	require.Equal(t, unhex("0102 ee5c4c7c630d76b3 4c0100f000000000"), h.deviceAddress(loopback(true), 0))
}

func TestDevicesRank(t *testing.T) {
	ip := netip.MustParseAddr("10.0.0.1")
	ranked := []device{
		{ip: loopback(true)},
		{ip: ip, speed: 12.5e9},
		{ip: ip, speed: 125e6, gateway: true},
		{ip: ip, speed: 125e6},
		{ip: ip, speed: 1.25e6},
		{ip: ip, speed: 12.5e9, overlay: true},
	}
	for i := range ranked[1:] {
		require.Less(t, ranked[i].cost().Latency, ranked[i+1].cost().Latency, i)
	}
}
