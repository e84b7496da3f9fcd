package config

import (
	"path"
	"strings"

	"github.com/ucxgo/ucxgo/ucs/sysfs"
)

func hostFact(host sysfs.FS, name string) (fact string, isFilter bool) {
	return "unknown", strings.HasPrefix(name, "CPU ")
}

// differs reports whether fact fails to match a case-blind glob.
func differs(fact, glob string) (bool, error) {
	// A slash is an ordinary character here, and [!a] is the shell's [^a].
	plain := strings.NewReplacer("/", "\x00", "[!", "[^")
	ok, err := path.Match(plain.Replace(strings.ToLower(glob)), plain.Replace(strings.ToLower(fact)))
	return !ok, err
}
