package reasons

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucs"
)

func TestManyReasonsMakeAShortError(t *testing.T) {
	list := List{{Name: "rc", Err: errors.New("spare"), Weight: Aside}}
	for port := range 8 {
		for _, name := range []string{"ud", "rc"} {
			down := cause.Errorf(cause.PortState, "%w: down", ucs.ErrUnreachable).Fix("plug it in")
			list = append(list, &Reason{Name: name, Device: fmt.Sprint("p", port), Err: down, Weight: Broken})
		}
		list = append(list, &Reason{Name: "tcp", Device: fmt.Sprint("e", port), Err: fmt.Errorf("idle %d", port), Weight: Minor})
	}
	err := list.Explain(io.EOF, "unused")
	require.EqualError(t, err, `EOF: rc, ud on p0, p1, p2, p3, p4 and 3 more: down
  fix: plug it in
  also tcp/e0: idle 0
  also tcp/e1: idle 1
  also tcp/e2: idle 2
  also tcp/e3: idle 3
  and 4 more`)
	require.ErrorIs(t, err, io.EOF)
	require.NotErrorIs(t, err, ucs.ErrUnreachable)
	require.Equal(t, cause.PortState, cause.Of(err))
	require.Equal(t, io.EOF, list[:1].Explain(io.EOF, "unused"))
}

func TestAnUnmarkedFixGetsItsOwnLine(t *testing.T) {
	for text, want := range map[string]string{
		"a; b; c":        "EOF: a\n  fix: b; c",
		"a (b; c)":       "EOF: a (b; c)\n  fix: remedy",
		`it says "a; b"`: "EOF: it says \"a; b\"\n  fix: remedy",
	} {
		require.EqualError(t, List{{Err: errors.New(text), Weight: Failed}}.Explain(io.EOF, "remedy"), want)
	}
}
