package config

import (
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// In good, each canonical form maps to its other spellings. Lists are split at "|".
var typeCases = map[string]struct {
	canonical func(string) (string, error)
	good      map[string]string
	bad       string
}{
	"bool":    {Bool().canonical, map[string]string{"y": "Y|yes|ON|True|1", "n": "No|off|FALSE|0"}, "|2|try|yess"},
	"ternary": {Ternary().canonical, map[string]string{"y": "ON", "n": "false", "try": "TRY|maybe", "auto": "Auto"}, "|2"},
	"enum":    {Enum("cpu", "DEVICE").canonical, map[string]string{"cpu": "CPU", "DEVICE": "device"}, "|dev"},
	"int":     {Int(0, 15).canonical, map[string]string{"3": "0x3|0X03|+3", "10": "010|0xA"}, "|3x|1k|-1|16|inf|auto|1.5|1_0|0x_1|0x|0b1|1 2"},
	"signed":  {Int(-1, math.MaxInt).canonical, map[string]string{"-1": "-01", "inf": "INF"}, "-2|99999999999999999999"},
	"count":   {Count(1, 4).canonical, map[string]string{"4": "inf"}, "0|5|-1"},
	"hex":     {OrAuto(Hex(0x7fff)).canonical, map[string]string{"0x7fff": "0X7FFF|7fff", "0x1": "1", "auto": "AUTO"}, "|10|0x8001|-1|0xg"},
	"size": {Size(0, math.MaxUint64).canonical, map[string]string{
		"8K": "8k|8KB|8KiB|8 k|8kbytes|8192|8192b|0x2000", "1536K": "1.5M", "1536": "1.5k", "103": "0.1k",
		"0": "0G", "1T": "1024g", "1P": "1024t", "inf": "Inf|18446744073709551615",
	}, "|k|3x|8ki8|8i|-1|1.5|8.000|1,5M|1,024|0x1k|8kbit|auto|nan|16384P|1e999"},
	"bounded size": {Size(64, 1<<20).canonical, map[string]string{"1M": "inf", "64": "64B"}, "63|1025k"},
	"duration": {Duration(time.Nanosecond).canonical, map[string]string{
		"1500.00us": "1.5ms|1.5MS|1.5 msec|0.0015|1.5e-3|1500µs", "90000000.00us": "90|90sec|1.5m|1.5min|1m30s",
		"3600000000.00us": "1h", "0.001us": "1ns|0.1ns", "inf": "INF",
	}, "|0|-1s|-1m30s|s|1x|1,5s|nan|auto|1e30|1d"},
	"bandwidth": {Bandwidth().canonical, map[string]string{
		"1280.00MBps": "10Gbps|10gbps|10 Gb/s|10Gbit/s|1280MBs|1.25GiB/s", "49.00GBps": "49GBs", "50000.00Bps": "50000Bs",
	}, "|10GB|100|10gbs|10gb/s|10GBPS|inf|0MBs|-1MBs"},
	"list": {List(Size(0, 1<<20)).canonical, map[string]string{"64,1K": "64 , '1kb',", "": ","}, "64,x|64 1k"},
	"keyed": {Keyed(OrAuto(Size(0, math.MaxUint64)), "intra", "inter").canonical, map[string]string{
		"intra:1K,inter:1K": "1k", "intra:auto,inter:inf": "auto,INTER: inf|inter:inf,intra:auto",
	}, "|intra:1k|1k,2k|1k,other:1k|1k,intra:1,intra:2|1k,intra:x|:1k"},
	"subnets": {Subnets().canonical, map[string]string{
		"^192.0.2.0/24,2001:db8::/32": "^192.0.2.9/24, 2001:DB8::/32|^::ffff:192.0.2.0/120,2001:db8::/32",
	}, "|192.0.2.1|192.0.2.0/33"},
	"transports": {Transports().canonical, map[string]string{
		"all": "ALL", `rc,\shm,ud:aux`: `RC , \shm,'ud:AUX',`, "^rc,ud": "^rc,^ud|^ rc, ud",
	}, "|,|^|^all|all,rc|rc,^ud|rc tcp|rc;tcp|rc:main|^^rc"},
	"devices": {Devices().canonical, map[string]string{
		"mlx5_0:1,mlx5_1:1,mlx5_2:1": "mlx5_[0-2]:1", "^eth0.5": "^ eth0.5",
	}, "|^|mlx5_*|mlx5_[2-0]|mlx5_[0-99999]|mlx5_[0,1]|eth0 eth1"},
}

func TestTypes(t *testing.T) {
	for name, tc := range typeCases {
		t.Run(name, func(t *testing.T) {
			for want, others := range tc.good {
				for text := range strings.SplitSeq(want+"|"+others, "|") {
					got, err := tc.canonical(text)
					require.NoError(t, err, text)
					assert.Equal(t, want, got, text)
				}
			}
			for text := range strings.SplitSeq(tc.bad, "|") {
				got, err := tc.canonical(text)
				assert.Error(t, err, "%q was read as %q", text, got)
			}
		})
	}
}

func TestUnitsHaveTheirSize(t *testing.T) {
	assert.EqualValues(t, 3<<19, parse(t, Size(0, 1<<30), "1.5M"))
	assert.Equal(t, 5*time.Minute, parse(t, Duration(0), "5m"))
	assert.InDelta(t, 10<<27, parse(t, Bandwidth(), "10Gbps"), 0)
}

func TestSubnetList(t *testing.T) {
	allow, deny := parse(t, Subnets(), "192.0.2.0/24,fe80::/64"), parse(t, Subnets(), "^192.0.2.0/24,fe80::/64")
	for text, inside := range map[string]bool{"192.0.2.1": true, "::ffff:192.0.2.1": true, "fe80::1%eth0": true, "192.0.3.1": false} {
		addr := netip.MustParseAddr(text)
		assert.Equal(t, inside, allow.Allows(addr), text)
		assert.Equal(t, !inside, deny.Allows(addr), text)
		assert.True(t, SubnetList{}.Allows(addr))
	}
}

// Whatever a type accepts, it must accept its own spelling of it, unchanged.
func FuzzValues(f *testing.F) {
	for _, tc := range typeCases {
		for _, others := range tc.good {
			for text := range strings.SplitSeq(others+"|"+tc.bad, "|") {
				f.Add(text)
			}
		}
	}
	f.Add("TLS='rc,tcp',IB_SL=1")
	f.Fuzz(func(t *testing.T, text string) {
		for name, tc := range typeCases {
			if first, err := tc.canonical(text); err == nil {
				second, err := tc.canonical(first)
				require.NoError(t, err, name)
				require.Equal(t, first, second, name)
			}
		}
		for _, a := range OptionString(text).assignments {
			require.True(t, strings.HasPrefix(a.name, namePrefix))
		}
	})
}
