package perf

import "encoding/binary"

// The pattern is a sequence of 64-bit words that never repeats, so misplaced
// data shows. Each byte is XORed with the generation, so a stale one shows too.
const (
	patternStep = 0x9e3779b97f4a7c15 // odd
	everyByte   = 0x0101010101010101
)

func patternByte(at int, generation uint8) byte {
	return byte(uint64(at/8+1)*patternStep>>(at%8*8)) ^ generation
}

func fill(b []byte, generation uint8) {
	rest, word, mask := b, uint64(0), uint64(generation)*everyByte
	for ; len(rest) >= 16; rest = rest[16:] {
		binary.LittleEndian.PutUint64(rest, (word+patternStep)^mask)
		word += 2 * patternStep % (1 << 64)
		binary.LittleEndian.PutUint64(rest[8:], word^mask)
	}
	for at := len(b) - len(rest); at < len(b); at++ {
		b[at] = patternByte(at, generation)
	}
}

// mismatch returns the index of the first byte that fill would change and its
// right value, or -1.
func mismatch(b []byte, generation uint8) (at int, want byte) {
	rest, word, mask := b, uint64(0), uint64(generation)*everyByte
	for ; len(rest) >= 16; rest = rest[16:] {
		first := (word + patternStep) ^ mask
		word += 2 * patternStep % (1 << 64)
		if binary.LittleEndian.Uint64(rest) != first || binary.LittleEndian.Uint64(rest[8:]) != word^mask {
			break
		}
	}
	for at := len(b) - len(rest); at < len(b); at++ {
		if want := patternByte(at, generation); b[at] != want {
			return at, want
		}
	}
	return -1, 0
}
