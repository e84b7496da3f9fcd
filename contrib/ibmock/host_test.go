package ibmock_test

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func sampleFiles() []string {
	return slices.DeleteFunc(must(filepath.Glob("testdata/hosts/*.json")), func(name string) bool {
		return filepath.Base(name) == "expected.json"
	})
}

func TestParseErrorsNameTheField(t *testing.T) {
	good := string(must(os.ReadFile("testdata/hosts/dead-entry.json")))
	for _, c := range [][3]string{
		{`"link_layer"`, `"Link_layer"`, `devices[0].ports[0]: unknown field "Link_layer"`},
		{`"ethernet"`, `"eth"`, `ports[0].link_layer: want ethernet`},
		{`"index": 3`, `"index": 2`, `gids[1].index: 2 is listed twice`},
		{`"index": 3`, `"index": 256`, `gids[1].index: 256 is outside`},
		{`"index": 3,`, ``, `gids[1]: the field "index" is missing`},
		{`ENODEV`, `ENOPE`, `gids[0].ah_errno: want the name of a Linux errno`},
		{`"vlan": 7`, `"vlan": "7"`, `netdevs[1].vlan: want a whole number`},
		{`"vlan": 7`, `"vlan": 7, "vlan": 8`, `netdevs[1].vlan: given twice`},
		{`.8/24`, `.8`, `netdevs[0].addresses[0]: want an address with a prefix length`},
		{`RoCE v2`, `RoCEv2`, `gids[1].type: write "RoCE v2"`},
		{`"mlx5",`, `"mlx5"`, `line 9 is not JSON`},
	} {
		_, err := ibmock.ParseHost([]byte(strings.Replace(good, c[0], c[1], 1)))
		require.ErrorIs(t, err, ucs.ErrInvalid)
		require.ErrorContains(t, err, c[2])
	}

	windows := "\uFEFF" + strings.ReplaceAll(good, "\n", "\r\n")
	require.Equal(t, sample("dead-entry"), must(ibmock.ParseHost([]byte(windows))))
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		wide := must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte(good)))
		require.Equal(t, sample("dead-entry"), must(ibmock.ParseHost(wide)))
	}
	_, err := ibmock.ParseHost([]byte(strings.Replace(good, "eth", "\xe9th", 1)))
	require.ErrorContains(t, err, "save it as UTF-8")
}

// Whatever parses survives storing, and a snapshot of it replays.
func FuzzParseHost(f *testing.F) {
	for _, name := range sampleFiles() {
		f.Add(must(os.ReadFile(name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := ibmock.ParseHost(data)
		if err != nil {
			return
		}
		stored := must(json.Marshal(d))
		require.Equal(t, stored, must(json.Marshal(must(ibmock.ParseHost(stored)))))
		_, a, _ := twoHosts(t, d)
		stored = must(json.Marshal(must(ibmock.Snapshot(a))))
		_, replay, _ := twoHosts(t, must(ibmock.ParseHost(stored)))
		require.JSONEq(t, string(stored), string(must(json.Marshal(must(ibmock.Snapshot(replay))))))
	})
}

func TestSnapshotKeepsWhatFails(t *testing.T) {
	require.NotEmpty(t, sampleFiles())
	for _, name := range sampleFiles() {
		d := must(ibmock.LoadHost(name))
		_, h, _ := twoHosts(t, d)
		for i, got := range must(ibmock.Snapshot(h)).Devices {
			want := d.Devices[i]
			require.Equal(t, want.OpenErrno, got.OpenErrno, name)
			if want.OpenErrno == 0 {
				require.Equal(t, want.Ports[0].GIDAttrs, got.Ports[0].GIDAttrs, name)
				require.ElementsMatch(t, want.Ports[0].GIDs, got.Ports[0].GIDs, name)
			}
		}
	}
}

func TestTwinsOutgrowTheirSubnet(t *testing.T) {
	d := sample("roce")
	f, first, _ := twoHosts(t, d)
	_, err := f.AddHost(d)
	require.ErrorContains(t, err, "AddPeer")
	seen := map[netip.Addr]bool{}
	for range 300 {
		twin := must(f.AddPeer(d)).Description()
		address := twin.Netdevs[0].Addresses[0].Addr()
		require.Equal(t, address, twin.Devices[0].Ports[0].GIDs[3].GID.Unmap())
		require.True(t, must(first.HasRoute("eth2", address)))
		seen[address] = true
	}
	require.Len(t, seen, 300)
	require.False(t, must(first.HasRoute("eth2", netip.MustParseAddr("203.0.113.1"))))
}

func TestChangesRaiseEventsAndShowInSysfs(t *testing.T) {
	const dir = "/sys/class/infiniband/mlx5_0/ports/1/"
	_, h, _ := twoHosts(t, sample("ipv6-only"))
	e, files := newEnd(t, h, verbs.UD, 3), h.Sysfs()
	require.Len(t, must(files.List(dir+"gids")), 256)
	_, err := files.String(dir + "gids/256")
	require.ErrorIs(t, err, sysfs.ErrNoFile)

	require.NoError(t, h.PortDown("mlx5_0", 1))
	require.Equal(t, "1: DOWN", must(files.String(dir+"state")))
	require.NoError(t, h.PortUp("mlx5_0", 1))
	require.NoError(t, h.RemoveGID("mlx5_0", 1, 3))
	_, err = files.String(dir + "gid_attrs/types/3")
	require.ErrorIs(t, err, syscall.EINVAL)
	added := ibmock.GID{Index: 9, GID: netip.MustParseAddr("192.0.2.1"), Type: ibmock.TypeV2, Netdev: "eth2"}
	require.NoError(t, h.SetGID("mlx5_0", 1, added))
	require.Equal(t, "0000:0000:0000:0000:0000:ffff:c000:0201", must(files.String(dir+"gids/9")))
	require.Contains(t, must(h.Netdevs())[0].Addresses, netip.MustParsePrefix("192.0.2.1/24"))
	for _, want := range []verbs.EventType{verbs.EventPortError, verbs.EventPortActive, verbs.EventGIDChange, verbs.EventGIDChange} {
		require.Equal(t, verbs.Event{Type: want, Port: 1}, <-e.events)
	}
	require.ErrorIs(t, h.PortDown("mlx5_0", 2), ucs.ErrInvalid)
}
