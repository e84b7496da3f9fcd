package config

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var quantity = regexp.MustCompile(`^\+?((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)[\s\p{Zs}]*([\pL/]*)$`)

// cutUnit splits "1.5 M" into an exact number and its unit.
func cutUnit(s string) (*big.Rat, string, error) {
	if m := quantity.FindStringSubmatch(s); m != nil {
		if n, ok := new(big.Rat).SetString(m[1]); ok {
			return n, m[2], nil
		}
	}
	switch {
	case strings.HasPrefix(s, "-"):
		return nil, "", errors.New("negative")
	case strings.Contains(s, ","):
		return nil, "", errors.New("a number has no commas, and a point before its fraction")
	}
	return nil, "", errors.New("not a number with a unit")
}

// scale returns n*unit, rounded up so that a small amount never turns into none.
func scale(n *big.Rat, unit uint64) (uint64, error) {
	product := new(big.Int).Mul(n.Num(), new(big.Int).SetUint64(unit))
	whole, rest := new(big.Int).QuoRem(product, n.Denom(), new(big.Int))
	if whole.Add(whole, big.NewInt(int64(rest.Sign()))); !whole.IsUint64() {
		return 0, errOutOfRange
	}
	return whole.Uint64(), nil
}

func unknownUnit(unit string) error { return fmt.Errorf("unknown unit %q", unit) }

const multiples = "KMGTP"

// cutMultiple takes a leading K, Ki, M, Mi and so on off unit.
func cutMultiple(unit string) (factor uint64, rest string) {
	for i, letter := range multiples {
		if unit != "" && strings.EqualFold(unit[:1], string(letter)) {
			return 1 << (10 * (i + 1)), strings.TrimPrefix(strings.TrimPrefix(unit[1:], "i"), "I")
		}
	}
	return 1, unit
}

// Size is a number of bytes from lo to hi, such as 8k, 8KiB, 1.5M or 0x2000.
// Every multiple is a power of 1024, as in UCX, and inf means hi.
func Size(lo, hi uint64) Type[uint64] {
	format := func(n uint64) string {
		if n == hi && hi >= math.MaxInt64 {
			return "inf"
		}
		return formatSize(n)
	}
	return Type[uint64]{
		Syntax: fmt.Sprintf(`memory units: <number>[b|kb|mb|gb] from %s to %s, or "inf"`, format(lo), format(hi)),
		Parse: func(s string) (uint64, error) {
			if isInf(s) {
				return hi, nil
			}
			n, err := parseSize(s)
			if err != nil {
				return 0, err
			}
			return within(n, lo, hi, format)
		},
		Format: format,
	}
}

func parseSize(s string) (uint64, error) {
	if isHex(s) {
		n, err := strconv.ParseUint(s[2:], 16, 64)
		if err != nil {
			return 0, errors.New("not a 64-bit hex number")
		}
		return n, nil
	}
	n, unit, err := cutUnit(s)
	if err != nil {
		return 0, err
	}
	factor, rest := cutMultiple(unit)
	switch strings.ToLower(rest) {
	case "", "b", "byte", "bytes":
	default:
		return 0, unknownUnit(unit)
	}
	// 8.000 is eight thousand in much of the world.
	if factor == 1 && (!n.IsInt() || strings.Contains(s, ".")) {
		return 0, errors.New("a number of bytes has no fraction")
	}
	return scale(n, factor)
}

func formatSize(n uint64) string {
	suffix := ""
	for _, letter := range multiples {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, suffix = n/1024, string(letter)
	}
	return strconv.FormatUint(n, 10) + suffix
}

// forever is short enough that adding it to the present cannot overflow.
const forever = 100 * 365 * 24 * time.Hour

// Duration is a time of at least lo, such as 1.5s, 200us, 5m (minutes) or
// 1m30s. A bare number is seconds, and inf is a century.
func Duration(lo time.Duration) Type[time.Duration] {
	return Type[time.Duration]{
		Syntax: fmt.Sprintf(`time value: <number>[m|s|ms|us|ns] from %v, or "inf"`, lo),
		Parse: func(s string) (time.Duration, error) {
			ns, err := parseNanoseconds(s)
			if err != nil {
				return 0, err
			}
			ns, err = within(ns, uint64(max(lo, 0)), uint64(forever), func(ns uint64) string { return time.Duration(ns).String() })
			return time.Duration(ns), err
		},
		Format: func(d time.Duration) string {
			if d == forever {
				return "inf"
			}
			return strings.TrimSuffix(fmt.Sprintf("%d.%03d", d/1000, d%1000), "0") + "us"
		},
	}
}

func parseNanoseconds(s string) (uint64, error) {
	if isInf(s) {
		return uint64(forever), nil
	}
	n, unit, err := cutUnit(s)
	if err != nil {
		if d, err := time.ParseDuration(strings.ToLower(s)); err == nil && d >= 0 {
			return uint64(d), nil
		}
		return 0, err
	}
	var d time.Duration
	switch strings.ToLower(unit) {
	case "ns", "nsec":
		d = time.Nanosecond
	case "us", "usec", "µs", "μs":
		d = time.Microsecond
	case "ms", "msec":
		d = time.Millisecond
	case "", "s", "sec", "secs", "second", "seconds":
		d = time.Second
	case "m", "min", "mins", "minute", "minutes":
		d = time.Minute
	case "h", "hour", "hours":
		d = time.Hour
	default:
		return 0, unknownUnit(unit)
	}
	return scale(n, uint64(d))
}
