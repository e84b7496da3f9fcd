package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

func isInf(s string) bool { return strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity") }

func isHex(s string) bool { return strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") }

var errOutOfRange = errors.New("out of range")

// Int is a whole number from lo to hi, in decimal or with 0x. If hi is at
// least [math.MaxInt32], which is to say no limit, it is a [Count].
func Int(lo, hi int) Type[int] {
	if hi >= math.MaxInt32 {
		return Count(lo, hi)
	}
	return boundedInt(lo, hi)
}

// Count is an [Int] for which inf means hi, as suits "at most this many".
func Count(lo, hi int) Type[int] {
	t := boundedInt(lo, hi)
	return Type[int]{
		Syntax: t.Syntax + `, or "inf"`,
		Parse: func(s string) (int, error) {
			if isInf(s) {
				return hi, nil
			}
			return t.Parse(s)
		},
		Format: func(n int) string {
			if n == hi && hi >= math.MaxInt32 {
				return "inf"
			}
			return t.Format(n)
		},
	}
}

func boundedInt(lo, hi int) Type[int] {
	return Type[int]{
		Syntax: fmt.Sprintf("integer from %d to %d", lo, hi),
		Parse: func(s string) (int, error) {
			base := 10 // a leading zero does not mean octal
			if isHex(s) && !strings.Contains(s, "_") {
				base = 0
			}
			n, err := strconv.ParseInt(s, base, 64)
			switch {
			case errors.Is(err, strconv.ErrSyntax):
				return 0, errors.New("not a whole number")
			case err != nil || n < int64(lo) || n > int64(hi):
				return 0, errOutOfRange
			}
			return int(n), nil
		},
		Format: strconv.Itoa,
	}
}

// Hex is a number from 0 to hi, written with 0x. Without that, 10 could be ten
// or sixteen, so it is refused.
func Hex(hi int) Type[int] {
	t := boundedInt(0, hi)
	return Type[int]{
		Syntax: fmt.Sprintf("hex number from 0x0 to %#x", hi),
		Parse: func(s string) (int, error) {
			if isHex(s) {
				return t.Parse(s)
			}
			if len(s) > 1 && strings.Trim(s, "0123456789") == "" {
				return 0, errors.New("could be decimal or hex: start it with 0x")
			}
			return t.Parse("0x" + s)
		},
		Format: func(n int) string { return fmt.Sprintf("%#x", n) },
	}
}
