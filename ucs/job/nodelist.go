package job

import (
	"fmt"
	"os"
	"strings"
)

// nodeList counts our entries in a file that has a host name for each slot.
func (s *source) nodeList(name string) fact {
	data, _ := s.file(name, 0, nil)
	n, err := countHost(string(data), s.hostname())
	if err != nil {
		s.bad(name, err)
	}
	if n == 0 {
		return fact{}
	}
	return fact{name, &n}
}

// countHost takes the first entry for a host that has no name.
func countHost(list, host string) (n int, _ error) {
	const longest = 255
	for entry := range strings.FieldsSeq(list) {
		if len(entry) > longest || strings.ContainsFunc(entry, notInHostName) {
			return 0, fmt.Errorf("%.40q is not a host name", entry)
		}
		if host == "" {
			host = entry
		}
		if sameHost(entry, host) {
			n++
		}
	}
	return n, nil
}

func notInHostName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(".-_:", r)
}

// sameHost compares the domains only if both names have one.
func sameHost(a, b string) bool {
	a, domainA, _ := strings.Cut(strings.TrimSuffix(a, "."), ".")
	b, domainB, _ := strings.Cut(strings.TrimSuffix(b, "."), ".")
	return strings.EqualFold(a, b) && (domainA == "" || domainB == "" || strings.EqualFold(domainA, domainB))
}

func (o Options) hostname() string {
	if o.Hostname != "" {
		return o.Hostname
	}
	name, _ := os.Hostname() // countHost does without
	return name
}
