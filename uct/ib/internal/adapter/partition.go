package adapter

import (
	"fmt"
	"slices"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

const (
	defaultPKey   = 0xffff
	partitionMask = 0x7fff
	fullMember    = 0x8000
)

// ReadPKeys returns the port's partition table.
func (p *Port) ReadPKeys(attr verbs.PortAttr) ([]uint16, error) {
	pkeys := make([]uint16, attr.PKeyTableLen)
	for i := range pkeys {
		var err error
		if pkeys[i], err = p.Device.Verbs.QueryPKey(p.Number, i); err != nil {
			return nil, fmt.Errorf("cannot read partition key %d: %w", i, err)
		}
	}
	return pkeys, nil
}

func choosePartition(s *State, key config.Key[config.Auto[int]], cfg *config.Config) (uint16, error) {
	if s.RoCE() {
		return partitionMask, nil
	}
	want := key.Get(cfg)
	i := findPKey(s.pkeys, func(partition uint16) bool { return want.Auto || int(partition) == want.Value })
	switch have := slices.DeleteFunc(slices.Clone(s.pkeys), func(k uint16) bool { return k&partitionMask == 0 }); {
	case i >= 0:
		return s.pkeys[i] & partitionMask, nil
	case len(have) > 0:
		return 0, cause.Errorf(cause.Partition, "%w: the port is not in partition %#x (%s); its pkeys are %#04x",
			ucs.ErrInvalid, want.Value, key.Source(cfg), have).
			Fix("set UCX_IB_PKEY to a partition of the port, or have the subnet manager add the port")
	}
	return 0, cause.Errorf(cause.Partition, "%w: the port is in no partition", ucs.ErrUnreachable).Fix("check the subnet manager")
}

// findPKey returns the index of the first full membership of a wanted partition,
// else of the first limited one, else -1.
func findPKey(pkeys []uint16, wanted func(partition uint16) bool) int {
	limited := -1
	for i, pkey := range pkeys {
		switch partition := pkey & partitionMask; {
		case partition == 0 || !wanted(partition):
		case pkey&fullMember != 0:
			return i
		case limited < 0:
			limited = i
		}
	}
	return limited
}

// pkey returns the key of our partition and its index, which is -1 if the port
// has left the partition.
func (v *View) pkey(s *State) (pkey uint16, index int) {
	if s.RoCE() {
		return defaultPKey, 0
	}
	if index = findPKey(s.pkeys, func(partition uint16) bool { return partition == v.partition }); index < 0 {
		return v.partition, index
	}
	return s.pkeys[index], index
}

// PKeyIndex is for [verbs.QPAttr]. It is -1 if the port has left the partition.
func (v *View) PKeyIndex() int {
	_, index := v.pkey(v.Port.State())
	return index
}
