package configtype

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSubnetList(t *testing.T) {
	allow, deny := parse(t, Subnets(), "192.0.2.0/24,fe80::/64"), parse(t, Subnets(), "^192.0.2.0/24,fe80::/64")
	for text, inside := range map[string]bool{"192.0.2.1": true, "::ffff:192.0.2.1": true, "fe80::1%eth0": true, "192.0.3.1": false} {
		addr := netip.MustParseAddr(text)
		assert.Equal(t, inside, allow.Allows(addr), text)
		assert.Equal(t, !inside, deny.Allows(addr), text)
		assert.True(t, SubnetList{}.Allows(addr))
	}
}
