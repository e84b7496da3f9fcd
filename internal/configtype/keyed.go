package configtype

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// Keyed is a value of typ for each of keys, such as "intra:1K,inter:8K". An item
// without a key serves the keys that are not named. The map has every key.
func Keyed[T any](typ config.Type[T], keys ...string) config.Type[map[string]T] {
	keys = slices.Clone(keys)
	keyType := config.Enum(keys...)
	return config.Type[map[string]T]{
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
