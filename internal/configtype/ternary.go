package configtype

import (
	"strings"

	"github.com/ucxgo/ucxgo/ucs/config"
)

// A Choice is the value of a [Ternary] key.
type Choice string

// The choices.
const (
	No        Choice = "n"
	Yes       Choice = "y"    // fail if it cannot be had
	Try       Choice = "try"  // use it if it can be had
	Automatic Choice = "auto" // the library decides
)

// Ternary is a [config.Bool], try (or maybe), or auto.
func Ternary() config.Type[Choice] {
	return config.Type[Choice]{
		Syntax: "<yes|no|try|auto>",
		Parse: func(s string) (Choice, error) {
			switch strings.ToLower(s) {
			case "try", "maybe":
				return Try, nil
			case "auto":
				return Automatic, nil
			}
			b, err := config.Bool().Parse(s)
			return Choice(config.Bool().Format(b)), err
		},
		Format: func(c Choice) string { return string(c) },
	}
}
