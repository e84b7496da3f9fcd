package ibmock

import (
	"os"
	"syscall"

	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// These are the sizes that libmlx5 gives a queue, whoever is to drive it.

const (
	// maxRing keeps a ring's 16-bit counters unambiguous.
	maxRing = 1 << 15
	// wideCQEBytes is what the mlx5 transports ask for. A verbs CQ has entries of cqeBytes.
	wideCQEBytes  = 2 * cqeBytes
	srqEntryBytes = 2 * segmentBytes
)

func (d *device) isMLX5() bool { return d.adapter.desc.Driver == "mlx5" }

// pinnedFor returns how much memory a queue with a ring of this size locks.
func (d *device) pinnedFor(ringBytes int) int64 {
	if !d.isMLX5() {
		return 0
	}
	return int64(roundUp(ringBytes, os.Getpagesize()))
}

// ringEntries is for a CQ or an SRQ, which keeps one entry free.
func ringEntries(asked int) int { return powerOfTwo(asked + 1) }

// srqBytes has as many entries again for page faults, if the device allows that.
func (d *device) srqBytes(asked int) int {
	if doubled := 2*asked + 1; doubled <= d.adapter.limits.MaxSRQWR+1 {
		return powerOfTwo(doubled) * srqEntryBytes
	}
	return ringEntries(asked) * srqEntryBytes
}

// qpSizes is what a QP gets, which may be more than was asked for.
type qpSizes struct {
	verbs.QPLimits
	sendBlocks int
}

func (s qpSizes) ringBytes() int { return s.sendBlocks*blockBytes + s.Receives*segmentBytes }

// sizeQP makes room in each send entry for the largest header, and then for two
// segments or the inline data.
func sizeQP(init *verbs.QPInit) (qpSizes, error) {
	header := 3 * segmentBytes
	if init.Type == verbs.UD {
		header = segmentBytes + vectorBytes
	}
	entry := roundUp(header+max(2*segmentBytes, 4+min(init.Inline, maxWQEBytes)), blockBytes)
	if entry > maxWQEBytes || init.Sends > maxRing/(entry/blockBytes) || init.Receives > maxRing {
		return qpSizes{}, refuse(syscall.EINVAL, "create a QP of %+v: a ring has at most %d blocks, and an entry %d bytes",
			init.QPLimits, maxRing, maxWQEBytes)
	}
	s := qpSizes{sendBlocks: powerOfTwo(max(init.Sends, 1) * entry / blockBytes)}
	s.Sends, s.Inline = s.sendBlocks*blockBytes/entry, entry-header-4
	if init.SRQ == nil && init.Receives > 0 {
		s.Receives = max(powerOfTwo(init.Receives), blockBytes/segmentBytes)
	}
	return s, nil
}
