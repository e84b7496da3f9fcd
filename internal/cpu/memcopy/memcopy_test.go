package memcopy

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"

	"github.com/ucxgo/ucxgo/internal/cpu/word"
)

type copier struct {
	name string
	copy func(dst, src []byte)
}

// copiers lists Copy and each method that this CPU can run.
func copiers() []copier {
	using := func(m method) func(dst, src []byte) {
		return func(dst, src []byte) { copyBulk(dst, src, m) }
	}
	all := []copier{{"Copy", Copy}, {"CopyPart", func(dst, src []byte) { CopyPart(dst, src, 1<<30) }}, {"builtin", using(builtin)}}
	if cpu.X86.HasERMS {
		all = append(all, copier{"repeat", using(repeat)})
	}
	if cpu.X86.HasAVX2 {
		all = append(all, copier{"vector", using(vector)}, copier{"ahead", using(ahead)}, copier{"stream", using(stream)})
	}
	return all
}

// noise returns random bytes that start on a page.
func noise(size int) []byte {
	b := make([]byte, size+4096)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b[-word.Address(b)%4096:][:size]
}

// check copies within one arena, and compares all of it with the built-in's result.
func check(t *testing.T, c copier, arena []byte, to, from, size int) {
	t.Helper()
	got, want := slices.Clone(arena), slices.Clone(arena)
	c.copy(got[to:to+size], got[from:from+size])
	copy(want[to:to+size], want[from:from+size])
	require.True(t, bytes.Equal(want, got), "%s of %d bytes from %d to %d", c.name, size, from, to)
}

func TestSizesAndAlignments(t *testing.T) {
	arena := noise(1024)
	for _, c := range copiers() {
		for size := range 450 {
			for to := range 65 {
				check(t, c, arena, to, 540+size%7, size)
			}
		}
	}
}

func TestChunks(t *testing.T) {
	for _, size := range []int{bulkSize - 1, bulkSize, chunkSize - 1, chunkSize, chunkSize + 1, 2*chunkSize + bulkSize + 3} {
		arena := noise(2*size + 512)
		for _, c := range copiers() {
			check(t, c, arena, 64, size+128, size)
			check(t, c, arena, size+133, 7, size)
		}
	}
	const huge = 16<<20 + 5
	check(t, copiers()[0], noise(2*huge+512), 3, huge+128, huge)
}

func TestOverlap(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 8, 9, 300, bulkSize, 2*chunkSize + 77} {
		arena := noise(2*size + 512)
		for _, c := range copiers() {
			for _, shift := range []int{0, 1, 33, 200, size / 2, size - 1, size} {
				check(t, c, arena, 5+shift, 5, size)
				check(t, c, arena, 5, 5+shift, size)
			}
		}
	}
}

func TestShortDestinationPanics(t *testing.T) {
	for _, size := range []int{1, 8, 100, bulkSize} {
		require.Panics(t, func() { Copy(make([]byte, size)[:size-1], make([]byte, size)) })
	}
}

func BenchmarkCopy(b *testing.B) {
	for _, size := range []int{4, 8, 64, 4 << 10, 32 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20, 8 << 20, 16 << 20, 64 << 20} {
		dst, src := noise(size), noise(size)
		run := func(name string, loop func(n int)) {
			b.Run(fmt.Sprintf("%d/%s", size, name), func(b *testing.B) {
				b.SetBytes(int64(size))
				loop(b.N)
			})
		}
		run("go", func(n int) {
			for range n {
				copy(dst, src)
			}
		})
		run("Copy", func(n int) {
			for range n {
				Copy(dst, src)
			}
		})
		if size < bulkSize {
			continue
		}
		for _, c := range copiers()[2:] {
			run(c.name, func(n int) {
				for range n {
					c.copy(dst, src)
				}
			})
		}
	}
}
