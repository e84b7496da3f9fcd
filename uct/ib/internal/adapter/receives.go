package adapter

import (
	"github.com/ucxgo/ucxgo/ucs/config"
)

const (
	minAutoReceives, maxAutoReceives = 128, 1024
	// receiveShare is the part of the limit on locked memory that one receive queue may take.
	// The limit is for all workers, ports and registered buffers together.
	receiveShare = 256
)

// lockLimited is a [verbs.Device] that knows how many bytes the process may lock, or says 0.
type lockLimited interface{ LockedMemoryLimit() uint64 }

// ReceiveQueueLen returns how many receive buffers of a size a protocol should post.
func (v *View) ReceiveQueueLen(table *config.Table, size int) int {
	if n := receiveQueueKey.Via(table).Get(v.Env.Config); !n.Auto {
		return n.Value
	}
	return v.AutoBuffers(size)
}

// AutoBuffers returns how many buffers of a size suit the limit on locked memory.
func (v *View) AutoBuffers(size int) int {
	n := minAutoReceives
	for room := v.LockLimit() / receiveShare; n < maxAutoReceives && uint64(2*n*size) <= room; {
		n *= 2
	}
	return n
}

// LockLimit returns how many bytes the process may lock, or 0 if that is unknown.
func (v *View) LockLimit() uint64 {
	if device, ok := v.Device.Verbs.(lockLimited); ok {
		return device.LockedMemoryLimit()
	}
	return 0
}
