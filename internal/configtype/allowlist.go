package configtype

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// An allowList is "all" (no items), "a,b" or "^a,b".
type allowList[T fmt.Stringer] struct {
	items  []T
	negate bool
}

// parseAllowList lets expand turn each written item into one or more.
func parseAllowList[T fmt.Stringer](s string, expand func(string) ([]T, error)) (l allowList[T], err error) {
	items := splitList(s)
	if len(items) == 1 && strings.EqualFold(items[0], "all") {
		return l, nil
	}
	l.negate = len(items) > 0 && items[0][0] == '^'
	for i, item := range items {
		bare, caret := strings.CutPrefix(item, "^")
		items[i] = unquote(bare)
		if caret && !l.negate {
			return l, errors.New("a list either allows or denies: put one ^ at its start to deny every item")
		}
		if strings.EqualFold(items[i], "all") {
			return l, errors.New(`"all" must stand alone`)
		}
	}
	if len(items) == 0 {
		return l, errors.New("the list is empty")
	}
	for _, item := range items {
		expanded, err := expand(item)
		if err != nil {
			return l, fmt.Errorf("item %q: %w", item, err)
		}
		l.items = append(l.items, expanded...)
	}
	return l, nil
}

func (l allowList[T]) allows(match func(T) bool) bool {
	return len(l.items) == 0 || slices.ContainsFunc(l.items, match) != l.negate
}

// unless returns the items for which found is false.
func (l allowList[T]) unless(found func(T) bool) []string {
	var missing []string
	for _, item := range l.items {
		if !found(item) && !slices.Contains(missing, item.String()) {
			missing = append(missing, item.String())
		}
	}
	return missing
}

// Item is something that a list asks for by name.
type Item struct {
	Text    string
	Selects func(name string) bool
}

// named returns the items of a list that allows. One that denies asks for nothing.
func (l allowList[T]) named(selects func(item T, name string) bool) (items []Item) {
	if l.negate {
		return nil
	}
	for _, item := range l.items {
		items = append(items, Item{item.String(), func(name string) bool { return selects(item, name) }})
	}
	return items
}

// IsAll reports whether the list is "all".
func (l allowList[T]) IsAll() bool { return len(l.items) == 0 }

// String returns the list in canonical form.
func (l allowList[T]) String() string {
	switch {
	case l.IsAll():
		return "all"
	case l.negate:
		return "^" + formatEach(l.items, T.String)
	}
	return formatEach(l.items, T.String)
}

// allowListType returns the type of L, an exported wrapper of an allowList.
func allowListType[L ~struct{ allowList[T] }, T fmt.Stringer](items string, expand func(string) ([]T, error)) config.Type[L] {
	return config.Type[L]{
		Syntax: `comma-separated list of ` + items + `; a leading "^" denies them instead; or "all"`,
		Parse: func(s string) (L, error) {
			l, err := parseAllowList(s, expand)
			return L{l}, err
		},
		Format: func(l L) string { return struct{ allowList[T] }(l).String() },
	}
}
