package wireup

import (
	"slices"

	"github.com/ucxgo/ucxgo/internal/uctext/bulk"
	"github.com/ucxgo/ucxgo/ucp/internal/core"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
)

// putsOffered returns the capability that lets a C peer's transport put to an interface, or 0.
// Without it C cuts a put into messages of 8 KiB, each with a system call and an answer.
//
// C opens a lane to each of the best devices that offer puts, without a probe, and may prefer
// it to RDMA. So only a worker's one device offers them. Loopback counts only if it is alone.
func putsOffered(w *core.Worker, iface *core.Iface) wire.Caps {
	_, able := iface.Interface.(bulk.PutTaker)
	rival := func(other *core.Iface) bool { return other.Caps.Breakable && other.Device != iface.Device }
	if !able || !w.Settings.AllowCPeers || slices.ContainsFunc(w.Ifaces, rival) {
		return 0
	}
	return wire.CapPutZcopy
}
