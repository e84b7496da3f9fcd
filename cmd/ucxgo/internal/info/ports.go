package info

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/uct/ib"
)

func writePort(text *strings.Builder, p *ib.Port) {
	if p.Usable {
		fmt.Fprintf(text, "Port %s: sends from GID index %d, pkey index %d\n", p.Name, p.GIDIndex, p.PKeyIndex)
	} else {
		fmt.Fprintf(text, "Port %s: unusable: %s\n", p.Name, p.Reason)
	}
	// Neighbouring entries of one address mostly differ in their type alone.
	for rest := p.GIDs; len(rest) > 0; {
		first := rest[0]
		var indexes, types []string
		for len(rest) > 0 && rest[0].GID == first.GID && rest[0].Netdev == first.Netdev && rest[0].Reason == first.Reason {
			indexes, types = append(indexes, fmt.Sprint(rest[0].Index)), append(types, rest[0].Type)
			rest = rest[1:]
		}
		verdict, details := "kept", strings.TrimSpace(strings.Trim(strings.Join(types, ", "), ", ")+" "+terminal.Printable(first.Netdev))
		if first.Skipped {
			verdict, details = "skipped", ""
		}
		if details != "" && first.Reason != "" {
			details += ": " + first.Reason
		}
		fmt.Fprintf(text, "  %-8s %-6s %-24s %s\n", verdict, strings.Join(indexes, ","), first.GID, cmp.Or(details, first.Reason))
	}
	for _, warning := range p.Warnings {
		fmt.Fprintf(text, "  warning: %s\n", warning)
	}
}
