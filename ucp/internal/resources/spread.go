package resources

import (
	"maps"
	"math"
	"slices"

	"github.com/ucxgo/ucxgo/uct"
)

// spread puts the adapters' resources in the order that one rank prefers: those
// on the nearest NUMA nodes first, starting at another for each rank. The order
// settles ties between paths, ours and those that peers choose towards us.
func spread(resources []uct.Resource, localRank int, distance map[int]int) {
	var places []int
	var adapters []uct.Resource
	var devices []string
	byDistance := map[int][]string{}
	for i, r := range resources {
		if !r.Caps.Adapter {
			continue
		}
		places, adapters = append(places, i), append(adapters, r)
		if !slices.Contains(devices, r.Device) {
			d := distanceTo(r.Caps.NUMANode, distance)
			devices, byDistance[d] = append(devices, r.Device), append(byDistance[d], r.Device)
		}
	}
	var order []string
	for _, d := range slices.Sorted(maps.Keys(byDistance)) {
		group := byDistance[d]
		first := turn(localRank, len(group), len(devices)/len(group))
		order = slices.Concat(order, group[first:], group[:first])
	}
	slices.SortStableFunc(adapters, func(a, b uct.Resource) int {
		return slices.Index(order, a.Device) - slices.Index(order, b.Device)
	})
	for i, place := range places {
		resources[place] = adapters[i]
	}
}

func distanceTo(node *int, distance map[int]int) int {
	if node != nil {
		if d, known := distance[*node]; known {
			return d
		}
	}
	return math.MaxInt
}

// turn picks one of a group of devices, on a machine with several such groups.
// Launchers deal ranks to the groups in blocks or in turns. In turns, a plain
// remainder could give all of a group's ranks one device, so each round shifts.
func turn(rank, devices, groups int) int {
	round := devices
	for round%groups != 0 {
		round += devices
	}
	if round == devices*groups { // no common factor
		return rank % devices
	}
	return (rank + rank/round) % devices
}
