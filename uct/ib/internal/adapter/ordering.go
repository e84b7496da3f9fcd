package adapter

import (
	"strings"

	"github.com/ucxgo/ucxgo/internal/configtype"
	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

// ordering says which registrations let the device reorder its accesses over PCIe.
//
// Two writes through a relaxed key may land in either order, even if the first has been
// acknowledged. So no key that a peer can write through is relaxed, and neither are the
// receive buffers and the flush word. A get's completion still follows its data.
type ordering uint8

const (
	strict ordering = iota
	// relaxedUnlessWritable covers the regions that no peer can write to.
	relaxedUnlessWritable
	// relaxedLocally also registers the others a second time, for use as local buffers.
	relaxedLocally
)

func chooseOrdering(setting configtype.Choice, fs sysfs.FS) ordering {
	switch setting {
	case configtype.No:
		return strict
	case configtype.Automatic:
		// Linux numbers AMD as vendor 2.
		if cpu, _ := fs.String("/sys/devices/system/cpu/modalias"); strings.HasPrefix(cpu, "cpu:type:x86,ven0002") {
			return relaxedUnlessWritable
		}
		return strict
	default:
		return relaxedLocally
	}
}
