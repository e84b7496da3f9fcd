package native

import (
	"strings"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

// bondPorts returns over how many ports a link spreads its traffic, or 0 if it is neither a
// bond that does so nor a VLAN on one.
func bondPorts(fs sysfs.FS, link string, vlan bool) int {
	const root = "/sys/class/net/"
	if vlan {
		names, _ := fs.List(root + link)
		for _, name := range names {
			if lower, ok := strings.CutPrefix(name, "lower_"); ok {
				link = lower
			}
		}
	}
	mode, err := fs.String(root + link + "/bonding/mode")
	if err != nil || strings.HasPrefix(mode, "active-backup") || strings.HasPrefix(mode, "broadcast") {
		return 0
	}
	members, _ := fs.String(root + link + "/bonding/slaves")
	return len(strings.Fields(members))
}
