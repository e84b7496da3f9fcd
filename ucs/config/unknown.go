package config

import (
	_ "embed"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

//go:embed ucx_keys.txt
var ucxKeyGroups string

//go:embed ucx_other_keys.txt
var otherKeyGroups string

// ucxKeys yields the name of every key in a common build of UCX.
func ucxKeys(yield func(string) bool) { expand(ucxKeyGroups, yield) }

// allUCXKeys adds those of older releases and other builds, which are never suggested.
func allUCXKeys(yield func(string) bool) { expand(ucxKeyGroups+"\n"+otherKeyGroups, yield) }

func expand(groups string, yield func(string) bool) {
	for group := range strings.SplitSeq(groups, "\n\n") {
		if strings.HasPrefix(group, "#") {
			continue
		}
		prefixes, names, _ := strings.Cut(group, ":")
		for prefix := range strings.FieldsSeq(prefixes) {
			for name := range strings.FieldsSeq(names) {
				if !yield(prefix + name) {
					return
				}
			}
		}
	}
}

func isUCXKey(name string) bool {
	// The list lacks the keys of UCX's optional modules.
	for module := range strings.FieldsSeq("CUDA GDR_COPY ROCM ZE GAUDI KNEM XPMEM UGNI RC_GDA EFA STATS") {
		if strings.HasPrefix(name, namePrefix+module+"_") {
			return true
		}
	}
	for key := range allUCXKeys {
		if key == name {
			return true
		}
	}
	return false
}

func (a assignment) describeUnknown(declared map[string][]view) string {
	message := fmt.Sprintf("unknown key %s (from %s)", a.name, a.source)
	if guesses := suggest(a.name, maps.Keys(declared)); len(guesses) > 0 {
		return message + "; did you mean " + strings.Join(guesses, " or ") + "?"
	}
	return message + "; `ucxgo info -c` lists the keys"
}

// suggest returns up to three keys that are closest to name: ours, unless one
// of UCX's others is closer.
func suggest(name string, declared iter.Seq[string]) []string {
	const maxDistance = 3
	name = strings.TrimPrefix(name, namePrefix)
	guesses, distance := closest(name, declared, min(maxDistance, len(name)-1))
	if len(guesses) > 0 {
		distance--
	}
	if others, _ := closest(name, ucxKeys, distance); len(others) > 0 {
		guesses = others
	}
	slices.Sort(guesses)
	return guesses[:min(len(guesses), 3)]
}

// closest returns the keys that are nearest to name and within limit.
func closest(name string, keys iter.Seq[string], limit int) (nearest []string, distance int) {
	for key := range keys {
		short := strings.TrimPrefix(key, namePrefix)
		_, tail, _ := strings.Cut(short, "_")
		d := max(len(short)-len(name), len(name)-len(short))
		if tail == name { // only the table's prefix is missing
			d = 1
		} else if d <= limit {
			d = editDistance(name, short)
		}
		if d < limit {
			nearest, limit = nil, d
		}
		if d == limit {
			nearest = append(nearest, key)
		}
	}
	return nearest, limit
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
