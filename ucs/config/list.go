package config

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// splitList returns the items between commas, without spaces, quotes or blanks.
func splitList(s string) []string {
	var items []string
	for item := range strings.SplitSeq(s, ",") {
		if item = unquote(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseEach[T any](items []string, parse func(string) (T, error)) ([]T, error) {
	var values []T
	for _, item := range items {
		value, err := parse(item)
		if err != nil {
			return nil, fmt.Errorf("item %q: %w", item, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func formatEach[T any](values []T, format func(T) string) string {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = format(value)
	}
	return strings.Join(items, ",")
}

// List is any number of values of typ, separated by commas.
func List[T any](typ Type[T]) Type[[]T] {
	return Type[[]T]{
		Syntax: "comma-separated list of: " + typ.Syntax,
		Parse:  func(s string) ([]T, error) { return parseEach(splitList(s), typ.Parse) },
		Format: func(values []T) string { return formatEach(values, typ.Format) },
	}
}

// Keyed is a value of typ for each of keys, such as "intra:1K,inter:8K". An item
// without a key serves the keys that are not named. The map has every key.
func Keyed[T any](typ Type[T], keys ...string) Type[map[string]T] {
	keys = slices.Clone(keys)
	keyType := Enum(keys...)
	return Type[map[string]T]{
		Syntax: "comma-separated list of value or key:value, where key is " + keyType.Syntax + " and value is " + typ.Syntax,
		Parse: func(s string) (map[string]T, error) {
			given := map[string]T{} // the bare item is under ""
			for _, item := range splitList(s) {
				key, text := "", item
				var err error
				if before, after, ok := strings.Cut(item, ":"); ok {
					if key, err = keyType.Parse(unquote(before)); err != nil {
						return nil, fmt.Errorf("unknown key %q", before)
					}
					text = unquote(after)
				}
				if _, twice := given[key]; twice {
					return nil, fmt.Errorf("item %q repeats an earlier one", item)
				}
				if given[key], err = typ.Parse(text); err != nil {
					return nil, fmt.Errorf("item %q: %w", item, err)
				}
			}
			return fillKeys(given, keys)
		},
		Format: func(values map[string]T) string {
			return formatEach(keys, func(key string) string { return key + ":" + typ.Format(values[key]) })
		},
	}
}

func fillKeys[T any](given map[string]T, keys []string) (map[string]T, error) {
	bare, haveBare := given[""]
	delete(given, "")
	for _, key := range keys {
		if _, ok := given[key]; !ok {
			if !haveBare {
				return nil, fmt.Errorf("no value for %s", key)
			}
			given[key] = bare
		}
	}
	return given, nil
}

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
	expanded, err := parseEach(items, expand)
	l.items = slices.Concat(expanded...)
	return l, err
}

func (l allowList[T]) allows(match func(T) bool) bool {
	return len(l.items) == 0 || slices.ContainsFunc(l.items, match) != l.negate
}

// unless returns the items for which found is false.
func (l allowList[T]) unless(found func(T) bool) []string {
	var missing []string
	for _, item := range l.items {
		if !found(item) {
			missing = appendNew(missing, item.String())
		}
	}
	return missing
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
func allowListType[L ~struct{ allowList[T] }, T fmt.Stringer](items string, expand func(string) ([]T, error)) Type[L] {
	return Type[L]{
		Syntax: `comma-separated list of ` + items + `; a leading "^" denies them instead; or "all"`,
		Parse: func(s string) (L, error) {
			l, err := parseAllowList(s, expand)
			return L{l}, err
		},
		Format: func(l L) string { return struct{ allowList[T] }(l).String() },
	}
}

// A SubnetList allows or denies IP subnets. The zero value allows all.
type SubnetList struct{ allowList[netip.Prefix] }

// Subnets is an allow list of subnets such as 192.0.2.0/24 or 2001:db8::/32.
func Subnets() Type[SubnetList] {
	return allowListType[SubnetList]("subnets such as 192.0.2.0/24", parseSubnet)
}

func parseSubnet(s string) ([]netip.Prefix, error) {
	p, err := netip.ParsePrefix(s)
	if err != nil {
		return nil, errors.New("not an address/length")
	}
	if p.Addr().Is4In6() && p.Bits() >= 96 {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
	}
	return []netip.Prefix{p.Masked()}, nil
}

// Allows reports whether the list allows addr. An IPv4-mapped address, as in a
// GID, counts as IPv4.
func (l SubnetList) Allows(addr netip.Addr) bool {
	return l.allows(func(p netip.Prefix) bool { return p.Contains(addr.Unmap().WithZone("")) })
}
