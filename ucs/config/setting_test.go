package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestOptionString(t *testing.T) {
	for _, options := range []string{
		"TLS=rc,tcp,IB_SL=3,RNDV_THRESH=1k,2k",
		` ucx_tls = RC , tcp , rndv_thresh=1k,2k, ib_sl='3',`,
		`"TLS=rc,tcp,IB_SL=3,RNDV_THRESH=1k,2k"`,
		`TLS="rc,tcp",,IB_SL=3,RNDV_THRESH=1k,2k`,
	} {
		c := load(t, Options{Settings: []Setting{OptionString(options), OptionString(" "), {}}})
		assert.Equal(t, "rc,tcp", strings.Join(tlsKey.Get(c), ","), options)
		assert.Equal(t, 3, slKey.Get(c), options)
		assert.Equal(t, []Auto[uint64]{{Value: 1024}, {Value: 2048}}, rndvKey.Get(c), options)
	}
	assert.Equal(t, "a,b=c", nameKey.Get(load(t, Options{Settings: []Setting{OptionString(`NAME="a,b=c"`)}})))
}

func TestBadOptionString(t *testing.T) {
	for _, options := range []string{"rc", "=1", "IB_SL=", "TLS=rc;IB_SL=1", "TLS=rc IB_SL=1", `NAME="a,IB_SL=1`, "IB_SL=1,TLS", "TLZ=rc"} {
		_, err := tryLoad(Options{Settings: []Setting{OptionString(options)}})
		require.ErrorIs(t, err, ucs.ErrInvalid, options)
		assert.ErrorContains(t, err, "option string", options)
	}
}
