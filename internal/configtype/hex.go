package configtype

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// Hex is a number from 0 to hi, written with 0x. Without that, 10 could be ten
// or sixteen, so it is refused.
func Hex(hi int) config.Type[int] {
	t := config.Int(0, hi)
	return config.Type[int]{
		Syntax: fmt.Sprintf("hex number from 0x0 to %#x", hi),
		Parse: func(s string) (int, error) {
			if strings.HasPrefix(strings.ToLower(s), "0x") {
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
