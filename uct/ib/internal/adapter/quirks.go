package adapter

import (
	"strings"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
)

// Quirks is what no query tells of a device, and its driver's name does.
type Quirks struct {
	// Unusable says why no protocol can run on it, or is nil.
	Unusable error
	// BadSourceQP has the bits of a completion's source QP that cannot be trusted.
	BadSourceQP uint32
	// ReportsLastReceive is set if it is known to say when a broken QP has let go of an SRQ's buffers.
	ReportsLastReceive bool

	realLocalAddresses bool // it uses a region's iova only for peers
}

var errEFA = cause.Errorf(cause.DeviceType,
	"ucxgo cannot send on EFA, which has no RC, and whose UD refuses unsignalled and solicited sends%.0w", ucs.ErrUnsupported).Fix("use tcp")

func quirksOf(driver string) Quirks {
	switch family, _, _ := strings.Cut(driver, "_"); family {
	case "mlx4", "mlx5":
		return Quirks{ReportsLastReceive: true}
	case "efa":
		return Quirks{Unusable: errEFA}
	case "bnxt": // rdma-core's bnxt_re_fill_ud_cqe masks the top byte with its shift
		return Quirks{BadSourceQP: 0xff0000}
	case "hfi1", "qib": // Linux's rvt_lkey_ok goes by the address that was pinned
		return Quirks{realLocalAddresses: true}
	}
	return Quirks{}
}
