package config

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

func TestSectionFilters(t *testing.T) {
	const text = `[a]
CPU vendor=amd
UCX_A=amd
CPU model=Mil*
UCX_A=milan
[b]
CPU model=Grace
UCX_A=grace
[c]
Product name=dgx*[!0]
CPU vendor=Intel
CPU model=Skylake
UCX_A=dgx
[d]
CPU model=unknown
UCX_A=unknown
[e]
UCX_A=any`
	for cpuinfo, want := range map[string][]string{
		"vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\nmodel name\t: EPYC": {"amd", "milan", "any"},
		"vendor_id\t: AuthenticAMD\ncpu family\t: 26\nmodel\t\t: 2":                     {"amd", "any"},
		"vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85":                     {"dgx", "any"},
		"CPU implementer\t: 0x41\nCPU part\t: 0xd4f":                                    {"grace", "any"},
		"CPU implementer\t: 0xc0\nCPU part\t: 0xd4f":                                    {"any"},
		"": {"unknown", "any"},
	} {
		all, err := parseFile("f", text, sysfs.New(fstest.MapFS{
			"proc/cpuinfo": {Data: []byte(cpuinfo)},
			"sys/devices/virtual/dmi/id/product_name": {Data: []byte("DGX A/1\n")},
		}))
		require.NoError(t, err)
		var got []string
		for _, a := range all {
			got = append(got, a.text)
		}
		assert.Equal(t, want, got, cpuinfo)
	}
}
