package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// ucxFlags takes the flags of UCX's tools that have no counterpart among ours. Each asks for
// what we do anyway, or is refused by saying what we lack. Help does not list them.
type ucxFlags struct {
	set *pflag.FlagSet
	// refusal is that of the first flag that we cannot follow.
	refusal error
}

// valued declares a flag with a value. use returns what we lack for that value, or "".
func (u *ucxFlags) valued(letter string, use func(value string) (lack string)) *pflag.Flag {
	name := "ucx-" + letter
	u.set.FuncP(name, letter, "", func(value string) error {
		if lack := use(value); lack != "" {
			typed := "-" + letter + " " + value
			if u.set.Lookup(name).NoOptDefVal != "" {
				typed = "-" + letter
			}
			u.refusal = cmp.Or(u.refusal, fmt.Errorf("%.60s: %s", typed, lack))
		}
		return nil
	})
	flag := u.set.Lookup(name)
	flag.Hidden = true
	return flag
}

// only declares a flag of whose values we follow some. Each item of a list must be one.
func (u *ucxFlags) only(letter, lack string, values ...string) {
	u.valued(letter, func(list string) string {
		if slices.ContainsFunc(strings.Split(list, ","), func(v string) bool { return !slices.Contains(values, v) }) {
			return lack
		}
		return ""
	})
}

// plain declares flags without a value, one for each letter. With no lack, they are accepted.
func (u *ucxFlags) plain(letters, lack string) {
	for _, letter := range letters {
		u.valued(string(letter), func(string) string { return lack }).NoOptDefVal = "true"
	}
}
