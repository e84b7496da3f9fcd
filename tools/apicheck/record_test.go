package main

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWritingRefusesABreak(t *testing.T) {
	file, grown, broken := recordOf(t, []string{"a"}), []string{"b", "a"}, []string{"b", "c"}
	require.ErrorContains(t, reconcile(file, grown, mode{}), "\n+ b\n")
	require.NoError(t, reconcile(file, grown, mode{write: true}))

	require.ErrorContains(t, reconcile(file, broken, mode{write: true}), "\n- a\n+ c\n")
	require.NoError(t, reconcile(file, grown, mode{}), "a refusal leaves the record alone")

	require.NoError(t, reconcile(file, broken, mode{write: true, allowBreaks: true}))
	require.NoError(t, reconcile(file, broken, mode{}))

	require.ErrorIs(t, reconcile(file+".gone", grown, mode{write: true}), fs.ErrNotExist)
}
