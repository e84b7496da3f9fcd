package cperf

import "bytes"

// A Client is what the start of a block shows of its sender.
type Client int

// The clients.
const (
	Stranger   Client = iota // it is no block
	Before120                // a release before 1.20
	Release120               // release 1.20
	Current                  // 1.22, or a release whose block begins like it
	Ucxgo                    // ucxgo perftest --ucx
)

const (
	// HeadSize is the number of bytes that [Identify] needs. Every release sends more at once.
	HeadSize = 224

	// oneSecond is the float64 in every release's interval between reports, which no flag changes.
	oneSecond = 0x3ff0000000000000
	// signature is our name for a device. A server puts its own in that place.
	signature = "ucxgo\x00"
)

// MayBegin reports whether a block can begin with these 8 bytes, which are an API and a command.
func MayBegin(start []byte) bool {
	return le.Uint32(start[atAPI:]) <= apiUCP+1 && le.Uint32(start[atCommand:]) < 32
}

// Identify tells who has sent the first [HeadSize] bytes of a connection.
func Identify(head []byte) Client {
	const atBlocksIn120 = 156 // a count of GPU blocks, where 1.22 has padding
	switch {
	case len(head) < HeadSize || !MayBegin(head):
		return Stranger
	case bytes.HasPrefix(head[atDeviceName:], []byte(signature)):
		return Ucxgo
	case le.Uint64(head[atInterval:]) == oneSecond && le.Uint32(head[atBlocksIn120:]) != 0:
		return Release120
	case le.Uint64(head[atInterval:]) == oneSecond:
		return Current
	}
	for at := atWindow; at < atInterval; at += 8 {
		if le.Uint64(head[at:]) == oneSecond {
			return Before120
		}
	}
	return Stranger
}

// sign fills in bytes that 1.22 ignores, for other servers. Ours learns that its client is ucxgo.
// An older release finds "no test" at the end of its shorter block, and exits with that message.
func sign(raw []byte) {
	// Before 1.20 the count of sizes lies here. With none, the server would free a stray pointer.
	const atOldSizeCount = 48
	le.PutUint64(raw[atOldSizeCount:], 1)
	copy(raw[atDeviceName:], signature)
	for _, size := range []int{264, 528, 560} { // from 1.13, 1.17 and 1.20
		le.PutUint32(raw[size-8:], noTest)
	}
}

// Dismissal returns what makes a client of [Before120] exit, as up to 1.15 it polls a closed socket
// for ever. That is a failed status, which in a UCP test follows the offer of a worker with no devices.
func Dismissal(head []byte) []byte {
	const unsupported, hasID, noDevices = -22, 0x20, 0xff
	failed := Step{Kind: KindStatus, Status: unsupported}
	if le.Uint32(head[atAPI:]) != apiUCP {
		return failed.Encode()
	}
	nowhere := Step{Kind: KindOffer, Address: []byte{hasID, 1, 0, 0, 0, 0, 0, 0, 0, noDevices}}
	return append(nowhere.Encode(), failed.Encode()...)
}
