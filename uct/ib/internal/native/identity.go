package native

import (
	"strings"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

// driverOf returns a device's driver family, or "". The device's name does not
// tell it, since udev renames devices.
func driverOf(fs sysfs.FS, device string) string {
	dir := "/sys/class/infiniband/" + device
	// Soft-RoCE has no bus device, or borrows that of its link.
	if description, _ := fs.String(dir + "/node_desc"); description == "rxe" {
		return description
	}
	uevent, _ := fs.String(dir + "/device/uevent")
	for line := range strings.SplitSeq(uevent, "\n") {
		if driver, ok := strings.CutPrefix(line, "DRIVER="); ok {
			family, _, _ := strings.Cut(strings.TrimPrefix(driver, "ib_"), "_") // mlx5_core, mlx5_core.sf, bnxt_en, ib_qib
			return family
		}
	}
	return ""
}

// bandwidth turns a port's width and speed codes into bytes of payload a second.
// An unknown code counts as the least.
func bandwidth(width, speed uint8) float64 {
	lanes := max(1, map[uint8]float64{2: 4, 4: 8, 8: 12, 16: 2}[width])
	gigabits := max(2, map[uint8]float64{2: 4, 4: 8, 8: 10, 16: 14.0625 * 64 / 66, 32: 25, 64: 50, 128: 100}[speed])
	return lanes * gigabits * 1e9 / 8
}
