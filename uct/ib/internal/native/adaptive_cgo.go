package native

// #include "library.h"
import "C"

import (
	"encoding/binary"
	"fmt"
	"unsafe"
)

// Firmware commands, and where their fields lie.
const (
	queryCapabilities = 0x100
	currentValues     = 1 // its modifier, in byte 7
	capabilitiesSize  = 16 + 4096
	hasMaskBit        = 16*8 + 0x138 // counted from the top bit of byte 0

	queryPortContext = 0x762 // the port is in byte 9's low half
	portContextSize  = 16 + 512
	maskOffset       = 16 + 82
)

func (d *device) AdaptiveSLs(port int) (uint16, error) {
	if d.mlx5 == nil {
		return 0, d.notMLX5
	}
	if port < 1 || port > 15 {
		return 0, errPort
	}
	capabilities, err := d.command(queryCapabilities, [16]byte{7: currentValues}, capabilitiesSize)
	if err != nil {
		return 0, err
	}
	if capabilities[hasMaskBit/8]&(0x80>>(hasMaskBit%8)) == 0 {
		return 0, unsupported("the firmware of %s does not report which SLs have adaptive routing", d.name)
	}
	context, err := d.command(queryPortContext, [16]byte{9: byte(port)}, portContextSize)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint16(context[maskOffset:]), nil
}

// command needs DEVX, which libmlx5 turns on at opening wherever it may.
func (d *device) command(opcode uint16, in [16]byte, replySize int) ([]byte, error) {
	binary.BigEndian.PutUint16(in[:], opcode)
	out := make([]byte, replySize)
	return out, d.ask(fmt.Sprintf("DEVX command %#x", opcode), 0, 0, func() (C.int, error) {
		//nolint:gocritic // objects to code that cgo generates
		return C.call_mlx5dv_devx_general_cmd(d.mlx5, d.context, unsafe.Pointer(&in), C.size_t(len(in)), unsafe.Pointer(&out[0]), C.size_t(len(out))), nil
	})
}
