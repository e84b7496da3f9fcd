package config

import (
	"math"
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
	"bool":   {Bool().canonical, map[string]string{"y": "Y|yes|ON|True|1", "n": "No|off|FALSE|0"}, "|2|try|yess"},
	"enum":   {Enum("cpu", "DEVICE").canonical, map[string]string{"cpu": "CPU", "DEVICE": "device"}, "|dev"},
	"int":    {Int(0, 15).canonical, map[string]string{"3": "0x3|0X03|+3", "10": "010|0xA"}, "|3x|1k|-1|16|inf|auto|1.5|1_0|0x_1|0x|0b1|1 2"},
	"signed": {Count(-1, math.MaxInt).canonical, map[string]string{"-1": "-01", "inf": "INF"}, "-2|99999999999999999999"},
	"count":  {Count(1, 4).canonical, map[string]string{"4": "inf"}, "0|5|-1"},
	"size": {Size(0, math.MaxUint64).canonical, map[string]string{
		"8K": "8k|8KB|8KiB|8 k|8kbytes|8192|8192b|0x2000", "1536K": "1.5M", "1536": "1.5k", "103": "0.1k",
		"0": "0G", "1T": "1024g", "1P": "1024t", "inf": "Inf|18446744073709551615",
	}, "|k|3x|8ki8|8i|-1|1.5|8.000|1,5M|1,024|0x1k|8kbit|auto|nan|16384P|1e999"},
	"bounded size": {Size(64, 1<<20).canonical, map[string]string{"1M": "inf", "64": "64B"}, "63|1025k"},
	"duration": {Duration(time.Nanosecond).canonical, map[string]string{
		"1500.00us": "1.5ms|1.5MS|1.5 msec|0.0015|1.5e-3|1500µs", "90000000.00us": "90|90sec|1.5m|1.5min|1m30s",
		"3600000000.00us": "1h", "0.001us": "1ns|0.1ns", "inf": "INF",
	}, "|0|-1s|-1m30s|s|1x|1,5s|nan|auto|1e30|1d"},
	"list": {List(Size(0, 1<<20)).canonical, map[string]string{"64,1K": "64 , '1kb',", "": ","}, "64,x|64 1k"},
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
