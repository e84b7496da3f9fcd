package terminal

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPrintable(t *testing.T) {
	assert.Equal(t, `"é" \x1b[2J\n\u009b`, Printable("\"é\" \x1b[2J\n\u009b"))
}
