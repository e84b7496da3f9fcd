package adapter

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

func TestAutomaticOrderingFollowsTheCPU(t *testing.T) {
	for modalias, want := range map[string]ordering{
		"cpu:type:x86,ven0002fam0019mod0011:feature:,0000,0002\n": relaxedUnlessWritable,
		"cpu:type:x86,ven0000fam0006mod008F:feature:,0000,0002\n": strict,
		"cpu:type:aarch64:feature:,0000,0002\n":                   strict,
	} {
		fs := sysfs.New(fstest.MapFS{"sys/devices/system/cpu/modalias": {Data: []byte(modalias)}})
		require.Equal(t, want, chooseOrdering(configtype.Automatic, fs), modalias)
		require.Equal(t, strict, chooseOrdering(configtype.No, fs))
	}
}
