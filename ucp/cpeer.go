package ucp

import (
	"github.com/ucxgo/ucxgo/ucp/internal/cpeer"
	"github.com/ucxgo/ucxgo/ucp/internal/mem"
	"github.com/ucxgo/ucxgo/ucp/internal/rma"
)

// CErrorMode is C UCX's ucp_err_handling_mode_t. It says how the C program hears
// of a failure; ours are reported in either mode.
type CErrorMode uint8

// The modes, which are UCP_ERR_HANDLING_MODE_NONE and UCP_ERR_HANDLING_MODE_PEER.
const (
	CErrorModeNone = CErrorMode(cpeer.ErrorModeNone) // C's default
	CErrorModePeer = CErrorMode(cpeer.ErrorModePeer)
)

// CRegion is memory as a program built on C UCX names it.
type CRegion struct {
	// Address is the remote address of the first byte.
	Address, Length uint64
	// Access is what the owner allows.
	Access Access
	// Key is what ucp_rkey_pack makes and ucp_ep_rkey_unpack takes.
	Key []byte
}

// ExportC returns what a C peer needs to reach the memory. The address is random
// and not that of Bytes: whoever holds it has the region's rights.
func (m *Memory) ExportC() CRegion { return CRegion(m.region().ExportC()) }

// ImportC makes memory of a C peer reachable, without waiting for the peer. C's
// keys have no bounds and C checks no emulated access, so a wrong Address or
// Length can corrupt or crash the peer.
func (e *Endpoint) ImportC(region CRegion) (*Remote, error) {
	r, err := rma.ImportC(e.core(), mem.CRegion(region))
	return (*Remote)(r), err
}
