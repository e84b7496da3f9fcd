package ibmock

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ucxgo/ucxgo/ucs"
)

// LoadHost is [ParseHost] on a file, whose name it adds to errors.
func LoadHost(path string) (Description, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Description{}, fmt.Errorf("host description: %w", err)
	}
	d, err := ParseHost(data)
	if err != nil {
		return Description{}, fmt.Errorf("%s: %w", path, err)
	}
	return d, nil
}

// ParseHost reads a host description. Its errors name the field, and wrap
// [ucs.ErrInvalid], or [ucs.ErrUnsupported] for a newer format.
func ParseHost(data []byte) (Description, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return Description{}, invalid("", "the file is not Unicode text; save it as UTF-8")
	}
	// The version comes first, so that a newer file is not blamed for its fields.
	var head struct{ Format int }
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &head)); ok {
		return Description{}, invalid("", "line %d is not JSON: %v", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), syntax)
	}
	if err := checkFormat(head.Format); err != nil {
		return Description{}, err
	}
	var d Description
	if err := decode("", bytes.TrimSpace(data), reflect.ValueOf(&d).Elem()); err != nil {
		return Description{}, err
	}
	if err := d.validate(); err != nil {
		return Description{}, err
	}
	d.Format = format
	return d, nil
}

// MarshalJSON gives the stored format with its version. It refuses what
// [ParseHost] would.
func (d Description) MarshalJSON() ([]byte, error) {
	type plain Description
	if err := d.validate(); err != nil {
		return nil, err
	}
	d.Format = format
	return json.Marshal(plain(d.clone()))
}

// UnmarshalJSON is [ParseHost].
func (d *Description) UnmarshalJSON(data []byte) (err error) {
	*d, err = ParseHost(data)
	return err
}

// decode fills v from valid JSON. Unlike encoding/json it says where an error is,
// and refuses a field that is repeated, missing or in the wrong case.
func decode(path string, raw []byte, v reflect.Value) error {
	_, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch {
	case v.Kind() == reflect.Struct && !isText:
		return decodeObject(path, raw, v)
	case v.Kind() == reflect.Slice:
		var items []json.RawMessage
		if json.Unmarshal(raw, &items) != nil {
			return invalid(path, "want a list, not %.40s", raw)
		}
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := decode(fmt.Sprintf("%s[%d]", path, i), item, v.Index(i)); err != nil {
				return err
			}
		}
	case string(raw) == "null" || json.Unmarshal(raw, v.Addr().Interface()) != nil:
		return invalid(path, "want %s, not %.60s", expectation(v), raw)
	}
	return nil
}

func decodeObject(path string, raw []byte, v reflect.Value) error {
	if raw[0] != '{' {
		return invalid(path, "want an object, not %.40s", raw)
	}
	var names, seen []string
	for field := range v.Type().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	in := json.NewDecoder(bytes.NewReader(raw))
	_, _ = in.Token() // the brace
	for in.More() {
		key, _ := in.Token()
		var value json.RawMessage
		if err := in.Decode(&value); err != nil {
			return invalid(path, "%v", err)
		}
		name := fmt.Sprint(key)
		at, i := strings.TrimPrefix(path+"."+name, "."), slices.Index(names, name)
		switch {
		case i < 0:
			return invalid(path, "unknown field %q; the fields are %s", name, strings.Join(names, ", "))
		case slices.Contains(seen, name):
			return invalid(at, "given twice")
		case string(value) == "null":
			continue
		}
		seen = append(seen, name)
		if err := decode(at, value, v.Field(i)); err != nil {
			return err
		}
	}
	for _, name := range []string{"index", "devices"} { // their zero values are valid
		if slices.Contains(names, name) && !slices.Contains(seen, name) {
			return invalid(path, "the field %q is missing", name)
		}
	}
	return nil
}

func expectation(v reflect.Value) string {
	switch v.Interface().(type) {
	case Errno:
		return `the name of a Linux errno, such as "EINVAL"`
	case Hex:
		return `a hexadecimal string, such as "0x8005"`
	case netip.Addr:
		return `an address, such as "fe80::1" or "::ffff:192.0.2.1"`
	case netip.Prefix:
		return `an address with a prefix length, such as "192.0.2.1/24"`
	case string:
		return "a string"
	case bool, *bool:
		return "true or false"
	case float64:
		return "a number"
	}
	return "a whole number in range"
}

func invalid(path, message string, args ...any) error {
	if path != "" {
		path += ": "
	}
	return fmt.Errorf("bad host description: %s%s%.0w", path, fmt.Sprintf(message, args...), ucs.ErrInvalid)
}
