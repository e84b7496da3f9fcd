package ibmock_test

import (
	"encoding/json"
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Users keep descriptions, so the files in testdata/format1 mean this for good.

func TestFormat1KeepsItsFields(t *testing.T) {
	const file = "testdata/format1/every-field.json"
	addr, prefix := netip.MustParseAddr, netip.MustParsePrefix
	want := ibmock.Description{
		Format: 1, About: "Every field of format 1. Never change this file.", LockedMemory: 8 << 20,
		Netdevs: []ibmock.Netdev{{
			Name: "eth2.7", Addresses: []netip.Prefix{prefix("192.0.2.10/24"), prefix("fe80::10/64")},
			VLAN: 7, Routes: []netip.Prefix{prefix("0.0.0.0/0")},
		}},
		Devices: []ibmock.Device{{
			Name: "mlx5_0", Driver: "mlx5", GUID: 0x2c90300001234, Atomics: new(false), NUMANode: new(1),
			Limits: ibmock.Limits{
				MaxQP: 101, MaxCQ: 102, MaxSRQ: -1, MaxMR: 104, MaxAH: 105, MaxQPWR: 106,
				MaxSRQWR: 107, MaxCQE: 108, MaxSGE: 9, MaxInline: 110, MaxReadsIn: 11, MaxReadsOut: 12,
			},
			Rings: ibmock.RingsUnknownLayout, CQESize: 128, BlueFlame: -1,
			Ports: []ibmock.Port{{
				LinkLayer: "ethernet", State: "down", MTU: 1024, Gbps: 2.5, MaxMessage: 65536, GIDTableLen: 8,
				TrafficClass: "Global tclass=106", BlockedSLs: []int{8, 9}, AdaptiveSLsErrno: ibmock.Errno(syscall.EPERM),
				GIDs: []ibmock.GID{
					{GID: addr("fe80::10"), Type: ibmock.TypeV1, Netdev: "eth2.7", AHErrno: ibmock.Errno(syscall.ENODEV)},
					{Index: 3, GID: addr("::ffff:192.0.2.10"), Type: ibmock.TypeV2, Netdev: "eth2.7"},
					{Index: 5, GID: addr("2001:db8::5"), TypeErrno: ibmock.Errno(syscall.EINVAL)},
				},
			}, {
				LinkLayer: "infiniband", State: "armed", LID: 17, NeedsGRH: true, PKeys: []ibmock.Hex{0x7fff, 0x8005},
				GIDAttrs: new(false), AdaptiveSLs: []int{1, 15}, GIDs: []ibmock.GID{},
			}, {
				LinkLayer: "unspecified", State: "init", GIDs: []ibmock.GID{},
			}, {
				LinkLayer: "ethernet", State: "active", GIDs: []ibmock.GID{},
			}},
		}, {
			Name: "mlx5_1", Driver: "mlx5", Rings: ibmock.RingsUnavailable, OpenErrno: ibmock.Errno(syscall.EACCES),
		}},
	}
	require.Equal(t, want, must(ibmock.LoadHost(file)))
	twoHosts(t, want)
	want.Format = 0 // what is written has the version all the same
	require.JSONEq(t, string(must(os.ReadFile(file))), string(must(json.Marshal(want))))
}

func TestFormat1KeepsItsDefaults(t *testing.T) {
	_, host, _ := twoHosts(t, must(ibmock.LoadHost("testdata/format1/defaults.json")))
	device := must(host.Open("dev0", nil))
	defer func() { require.NoError(t, device.Close()) }()
	attr := must(device.Query())
	require.NotZero(t, attr.GUID)
	require.Equal(t, verbs.DeviceAttr{
		GUID: attr.GUID, Ports: 1, MaxQP: 1 << 17, MaxCQ: 1 << 24, MaxSRQ: 1 << 23, MaxMR: 1 << 24, MaxAH: 1<<31 - 1,
		MaxQPWR: 1 << 15, MaxSRQWR: 1<<15 - 1, MaxCQE: 1<<22 - 1, MaxSGE: 30, MaxReadsIn: 16, MaxReadsOut: 16, Atomics: true,
	}, attr)
	require.Equal(t, verbs.PortAttr{
		State: verbs.PortActive, LinkLayer: verbs.Ethernet, MTU: verbs.MTU4096, GIDTableLen: 256, PKeyTableLen: 1,
		MaxMessage: 1 << 30, Bandwidth: 100e9 / 8, NeedsGRH: true,
	}, must(device.QueryPort(1)))
	require.Equal(t, uint16(0xffff), must(device.QueryPKey(1, 0)))
	require.NoError(t, host.Sysfs().Dir("/sys/class/infiniband/dev0/ports/1/gid_attrs"))
}

func TestALaterFormatIsNotBlamedForItsFields(t *testing.T) {
	for _, text := range []string{`{"racks": [], "format": 2}`, `{"format": 2, "devices": {"mlx5_0": 1}}`} {
		_, err := ibmock.ParseHost([]byte(text))
		require.ErrorIs(t, err, ucs.ErrUnsupported)
		require.ErrorContains(t, err, "format 2 is newer than this ucxgo, which reads format 1; upgrade it")
	}
}
