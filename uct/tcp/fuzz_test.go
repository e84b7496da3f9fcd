package tcp

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/uct"
)

func FuzzParseAddress(f *testing.F) {
	h := host{id: 1, namespace: 2}
	for _, ip := range []string{"127.0.0.1", "::1", "192.0.2.1", "2001:db8::1"} {
		f.Add(h.deviceAddress(netip.MustParseAddr(ip), flagNative), make([]byte, nativeInterfaceLength))
		f.Add(h.deviceAddress(netip.MustParseAddr(ip), 0), []byte{1, 2})
	}
	f.Fuzz(func(t *testing.T, device, iface []byte) {
		if target, err := h.parseAddress(uct.Address{Device: device, Interface: iface}); err == nil {
			again, err := h.parseDevice(h.deviceAddress(target.at.Addr(), 0))
			require.NoError(t, err)
			require.Equal(t, target.at.Addr(), again)
			require.False(t, again.IsMulticast() || again.IsUnspecified())
		}
	})
}
