package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

func isInf(s string) bool { return strings.EqualFold(s, "inf") || strings.EqualFold(s, "infinity") }

func isHex(s string) bool { return strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") }

var errOutOfRange = errors.New("out of range")

// boundError is errOutOfRange for an amount, which its nearest bound can stand in for.
type boundError struct {
	nearest string // empty for -1, which UCX takes for no limit
}

func (boundError) Error() string { return errOutOfRange.Error() }

// within checks an amount.
func within[T cmp.Ordered](n, lo, hi T, format func(T) string) (T, error) {
	if nearest := min(max(n, lo), hi); nearest != n {
		return *new(T), boundError{format(nearest)}
	}
	return n, nil
}

// Count is an [Int] for which inf means hi, as suits "at most this many".
func Count(lo, hi int) Type[int] {
	t := Int(lo, hi)
	return Type[int]{
		Syntax: t.Syntax + `, or "inf"`,
		Parse: func(s string) (int, error) {
			if isInf(s) {
				return hi, nil
			}
			n, err := Int(math.MinInt, math.MaxInt).Parse(s)
			switch {
			case err != nil:
				return 0, err
			case n == -1 && lo > n:
				return 0, boundError{}
			case n < 0 && lo > n:
				return 0, errOutOfRange
			}
			return within(n, lo, hi, t.Format)
		},
		Format: func(n int) string {
			if n == hi && hi >= math.MaxInt32 {
				return "inf"
			}
			return t.Format(n)
		},
	}
}

// Int is a whole number from lo to hi, in decimal or with 0x.
func Int(lo, hi int) Type[int] {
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
