package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucs"
)

// translate gives their present names to the former ones that UCX still obeys.
func translate(all []assignment, declared map[string][]view) []assignment {
	// As in UCX, the first kind loses to the present name, and the second beats it.
	var before, kept, after []assignment
	for _, a := range all {
		present := a
		if prefix, found := strings.CutSuffix(a.name, "ROCE_LOCAL_SUBNET"); found {
			present.name, present.text = prefix+"ROCE_REACHABILITY_MODE", "local_subnet"
			if on, _ := parseBool(a.text); on && declared[present.name] != nil {
				after = append(after, present)
				continue
			}
		} else if present.name = "UCX_MAX_RMA_RAILS"; a.name == "UCX_MAX_RMA_LANES" && declared[present.name] != nil {
			before = append(before, present)
			continue
		}
		kept = append(kept, a)
	}
	return slices.Concat(before, kept, after)
}

// laterKeys end the names of UCX's keys that the first release passed over, whatever their values.
var laterKeys = []string{"_MAX_RMA_LANES", "_NUM_PATHS", "_PCI_RELAXED_ORDERING", "_FLID_ROUTE"}

// forgive ignores a malformed value of those with a warning, so that what loaded then loads now.
func (c *Config) forgive(all []assignment, declared map[string][]view) []assignment {
	return slices.DeleteFunc(all, func(a assignment) bool {
		if !slices.ContainsFunc(laterKeys, func(key string) bool { return strings.HasSuffix(a.name, key) }) || !isUCXKey(a.name) {
			return false
		}
		views := declared[translate([]assignment{a}, declared)[0].name]
		err := a.validate(views)
		if _, beyond := a.exceeds(views); err == nil || beyond {
			return false
		}
		c.warnings = append(c.warnings, strings.TrimPrefix(err.Error(), ucs.ErrInvalid.Error()+": ")+"; ignoring it")
		return true
	})
}

// clamp brings the amounts of UCX's own keys into our range, with a warning. A script that
// sets them was written for UCX, which has other bounds or none.
func (c *Config) clamp(all []assignment, declared map[string][]view) (kept []assignment) {
	for _, a := range all {
		bound, beyond := a.exceeds(declared[a.name])
		if !beyond || !isUCXKey(a.name) {
			kept = append(kept, a)
			continue
		}
		warning := fmt.Sprintf("%s: %s is out of range; ", a.source, a.text)
		if bound.nearest == "" {
			c.warnings = append(c.warnings, warning+"ignoring it")
			continue
		}
		c.warnings = append(c.warnings, warning+"using "+bound.nearest)
		a.text = bound.nearest
		kept = append(kept, a)
	}
	return kept
}

func (a assignment) exceeds(views []view) (bound boundError, beyond bool) {
	for _, v := range views {
		// A list wraps the error of an item, for which there is no one value to put.
		if _, err := v.canonical(a.text); errors.As(err, &bound) && errors.Unwrap(err) == nil {
			return bound, true
		}
	}
	return bound, false
}
