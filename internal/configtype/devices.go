package configtype

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// A DeviceList is the value of UCX_NET_DEVICES. The zero value allows all.
type DeviceList struct{ allowList[deviceName] }

// Devices is an allow list of ports (mlx5_0:1), whole devices (mlx5_0, eth0)
// and ranges (mlx5_[0-2]:1), in any case.
func Devices() config.Type[DeviceList] {
	return allowListType[DeviceList]("devices such as eth0,mlx5_0:1,mlx5_[2-3]", expandDevices)
}

// DevicesOrNone is [Devices] for which an empty value allows nothing, as in UCX.
func DevicesOrNone() config.Type[DeviceList] {
	t := Devices()
	parse := t.Parse
	t.Parse = func(s string) (DeviceList, error) {
		if s == "" {
			return DeviceList{allowList[deviceName]{items: []deviceName{""}}}, nil
		}
		return parse(s)
	}
	return t
}

type deviceName string

const (
	deviceCharacters = `([\pL\pN_.:@+/-]*)`
	maxDeviceRange   = 1024
)

var deviceSyntax = regexp.MustCompile(`^` + deviceCharacters + `(?:\[(\d{1,9})-(\d{1,9})\]` + deviceCharacters + `)?$`)

func expandDevices(s string) ([]deviceName, error) {
	m := deviceSyntax.FindStringSubmatch(s)
	if m == nil || s == "" {
		return nil, errors.New("not a device name with at most one [first-last] range; there are no wildcards")
	}
	if m[2] == "" {
		return []deviceName{deviceName(s)}, nil
	}
	first, _ := strconv.Atoi(m[2]) // nine digits fit
	last, _ := strconv.Atoi(m[3])
	if first > last || last-first >= maxDeviceRange {
		return nil, fmt.Errorf("a range runs upwards, over at most %d devices", maxDeviceRange)
	}
	var names []deviceName
	for n := first; n <= last; n++ {
		names = append(names, deviceName(m[1]+strconv.Itoa(n)+m[4]))
	}
	return names, nil
}

func (d deviceName) String() string { return string(d) }

func (d deviceName) matches(device string) bool {
	withoutPort, _, _ := strings.Cut(device, ":")
	return d != "" && (strings.EqualFold(string(d), device) || strings.EqualFold(string(d), withoutPort))
}

// Allows reports whether the list allows a port (mlx5_0:1) or interface (eth0).
func (l DeviceList) Allows(device string) bool {
	return l.allows(func(d deviceName) bool { return d.matches(device) })
}

// Unmatched returns the listed names that match no device in have.
func (l DeviceList) Unmatched(have []string) []string {
	return l.unless(func(d deviceName) bool { return slices.ContainsFunc(have, d.matches) })
}

// Named returns the devices that the list asks for.
func (l DeviceList) Named() []Item { return l.named(deviceName.matches) }
