package configtype

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs/config"
)

func parse[T any](t *testing.T, typ config.Type[T], text string) T {
	t.Helper()
	value, err := typ.Parse(text)
	require.NoError(t, err, text)
	return value
}

const refused = "(refused)"

// respell returns what gives a value's canonical form, or refused.
func respell[T any](typ config.Type[T]) func(string) string {
	return func(text string) string {
		if value, err := typ.Parse(text); err == nil {
			return typ.Format(value)
		}
		return refused
	}
}

// Each canonical form maps to its other spellings, which are split at "|".
var spellings = map[string]struct {
	respell func(string) string
	good    map[string]string
	bad     string
}{
	"ternary": {respell(Ternary()), map[string]string{"y": "ON", "n": "false", "try": "TRY|maybe", "auto": "Auto"}, "|2"},
	"hex":     {respell(config.OrAuto(Hex(0x7fff))), map[string]string{"0x7fff": "0X7FFF|7fff", "0x1": "1", "auto": "AUTO"}, "|10|0x8001|-1|0xg"},
	"keyed": {respell(Keyed(config.OrAuto(config.Size(0, math.MaxUint64)), "intra", "inter")), map[string]string{
		"intra:1K,inter:1K": "1k", "intra:auto,inter:inf": "auto,INTER: inf|inter:inf,intra:auto",
	}, "|intra:1k|1k,2k|1k,other:1k|1k,intra:1,intra:2|1k,intra:x|:1k"},
	"subnets": {respell(Subnets()), map[string]string{
		"^192.0.2.0/24,2001:db8::/32": "^192.0.2.9/24, 2001:DB8::/32|^::ffff:192.0.2.0/120,2001:db8::/32",
	}, "|192.0.2.1|192.0.2.0/33"},
	"transports": {respell(Transports()), map[string]string{
		"all": "ALL", `rc,\shm,ud:aux`: `RC , \shm,'ud:AUX',`, "^rc,ud": "^rc,^ud|^ rc, ud",
	}, "|,|^|^all|all,rc|rc,^ud|rc tcp|rc;tcp|rc:main|^^rc"},
	"devices": {respell(Devices()), map[string]string{
		"mlx5_0:1,mlx5_1:1,mlx5_2:1": "mlx5_[0-2]:1", "^eth0.5": "^ eth0.5",
	}, "|^|mlx5_*|mlx5_[2-0]|mlx5_[0-99999]|mlx5_[0,1]|eth0 eth1"},
}

func TestSpellings(t *testing.T) {
	for name, typ := range spellings {
		check := func(want, texts string) {
			for text := range strings.SplitSeq(texts, "|") {
				require.Equal(t, want, typ.respell(text), "%s %q", name, text)
			}
		}
		check(refused, typ.bad)
		for want, others := range typ.good {
			check(want, want+"|"+others)
		}
	}
}

func FuzzCanonicalFormsAreStable(f *testing.F) {
	for _, seed := range []string{"Maybe", "7FFF", "1k,inter:auto", "^ RC,ud:aux", "mlx5_[0-2]:1", "192.0.2.9/24"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for name, typ := range spellings {
			if first := typ.respell(text); first != refused {
				require.Equal(t, first, typ.respell(first), name)
			}
		}
	})
}
