package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// number is a flag value with a parser of its own.
type number struct {
	value *uint64
	parse func(string) (uint64, error)
}

func (n number) Set(text string) (err error) {
	*n.value, err = n.parse(strings.TrimSpace(text))
	return err
}

func (n number) String() string { return strconv.FormatUint(*n.value, 10) }
func (number) Type() string     { return "count" }

func parseThreads(text string) (uint64, error) {
	if strings.Contains(text, ":") {
		return 0, errors.New("ucxgo lacks tests that run on a GPU's blocks")
	}
	return upTo(math.MaxInt64)(text)
}

func parseSize(text string) (uint64, error) {
	if strings.ContainsAny(text, ",:") {
		return 0, errors.New("perftest lacks scatter-gather lists; want one size, such as 8, 4k or 1M")
	}
	size, err := config.Size(0, math.MaxInt64).Parse(text)
	if err != nil {
		return 0, fmt.Errorf("%w; want a size such as 8, 4k or 1M", err)
	}
	return size, nil
}

func upTo(limit uint64) func(string) (uint64, error) {
	return func(text string) (uint64, error) {
		n, err := strconv.ParseUint(text, 10, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return 0, errors.New("want a whole number, in digits alone")
		}
		if n > limit {
			return 0, fmt.Errorf("want at most %d", limit)
		}
		return n, nil
	}
}
