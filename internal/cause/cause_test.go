package cause

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

func TestAMarkSurvivesWrapping(t *testing.T) {
	err := fmt.Errorf("open; first: %w (twice)", Errorf(PortState, "down: %w", io.EOF).Fix("plug in %d", 2))
	require.EqualError(t, err, "open; first: down: EOF; plug in 2 (twice)")
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, PortState, Of(Default(Library, err)))
	problem, fix := Split(err)
	require.Equal(t, []string{"open; first: down: EOF (twice)", "plug in 2"}, []string{problem, fix})
	require.Equal(t, err, Logged([]zap.Field{zap.Error(io.EOF), Field(err)}))

	arranged := Arrange(err)
	require.EqualError(t, Arrange(arranged), "open; first: down: EOF (twice)\n  fix: plug in 2")
	require.ErrorIs(t, arranged, io.EOF)
	require.Equal(t, io.EOF, Arrange(io.EOF))

	require.Empty(t, Of(io.EOF))
	require.Equal(t, Library, Of(Default(Library, io.EOF)))
}
