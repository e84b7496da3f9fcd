// Package configtype has the types of values that only ucxgo's own settings take,
// such as the lists of UCX_TLS and UCX_NET_DEVICES.
package configtype

import (
	"strings"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// splitList returns the items between commas, without spaces, quotes or blanks.
func splitList(s string) []string {
	items, _ := config.List(config.String()).Parse(s) // any text is a string
	return items
}

// unquote drops the spaces and quotes around a part of an item.
func unquote(part string) string { return strings.Join(splitList(part), ",") }

func formatEach[T any](values []T, format func(T) string) string {
	return config.List(config.Type[T]{Format: format}).Format(values)
}
