package config

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A DeviceList is the value of UCX_NET_DEVICES. The zero value allows all.
type DeviceList struct{ allowList[deviceItem] }

// Devices is an allow list of ports (mlx5_0:1), whole devices (mlx5_0, eth0)
// and ranges (mlx5_[0-2]:1), in any case.
func Devices() Type[DeviceList] {
	return Type[DeviceList]{
		Syntax: allowListSyntax("devices such as eth0,mlx5_0:1,mlx5_[2-3]"),
		Parse: func(s string) (DeviceList, error) {
			l, err := parseAllowList(s, parseDeviceItem)
			return DeviceList{l}, err
		},
		Format: DeviceList.String,
	}
}

// A deviceItem is a name, or a range of names: before[first-last]after.
type deviceItem struct {
	text, before, after string
	ranged              bool
	first, last         int
}

const deviceCharacter = `[\pL\pN_.:@+/-]`

var deviceSyntax = regexp.MustCompile(`^(` + deviceCharacter + `*)(?:\[(\d{1,9})-(\d{1,9})\](` + deviceCharacter + `*))?$`)

func parseDeviceItem(s string) (deviceItem, error) {
	m := deviceSyntax.FindStringSubmatch(strings.ToLower(s))
	if m == nil || s == "" {
		return deviceItem{}, errors.New("not a device name with at most one [first-last] range; there are no wildcards")
	}
	d := deviceItem{text: s, before: m[1], after: m[4], ranged: m[2] != ""}
	d.first, _ = strconv.Atoi(m[2]) // nine digits fit
	d.last, _ = strconv.Atoi(m[3])
	if d.first > d.last {
		return d, errors.New("the range runs backwards")
	}
	return d, nil
}

func (d deviceItem) String() string { return d.text }

func (d deviceItem) matches(device string) bool {
	device = strings.ToLower(device)
	withoutPort, _, _ := strings.Cut(device, ":")
	return d.names(device) || d.names(withoutPort)
}

func (d deviceItem) names(name string) bool {
	if !d.ranged {
		return name == d.before
	}
	digits := strings.TrimSuffix(strings.TrimPrefix(name, d.before), d.after)
	n, err := strconv.Atoi(digits)
	return err == nil && d.first <= n && n <= d.last && name == d.before+strconv.Itoa(n)+d.after
}

// Allows reports whether the list allows a port (mlx5_0:1) or interface (eth0).
func (l DeviceList) Allows(device string) bool {
	return l.allows(func(d deviceItem) bool { return d.matches(device) })
}

// Unmatched returns the items that match no device in have.
func (l DeviceList) Unmatched(have []string) []string {
	return l.unless(func(d deviceItem) bool { return slices.ContainsFunc(have, d.matches) })
}
