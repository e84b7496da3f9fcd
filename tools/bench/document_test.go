package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDocument(t *testing.T) {
	var text strings.Builder
	d := document{out: &text}
	r := result{
		row: rows("tcp", mib, 1.1, "ucp_put_bw")[0], rival: "1.22.0", pairs: 7, distances: map[distance]int{near: 5, far: 2},
		theirs: spread{200, 220, 240}, ours: spread{190, 200, 210}, ratio: spread{1.05, 1.0999, 1.2}, serverAllocs: 1e-6,
	}
	d.add(&r)
	assert.Equal(t, "| tcp ucp_put_bw 1 MiB, emulated | 220 (200-240) | 1.22.0 | 200 (190-210) | 1.09 (1.05-1.20) "+
		"| 1.1 | **short** | 0 / <0.001 | 5 near, 2 far |\n", text.String())
	r.ratio.median = 1.1
	d.add(&r)
	d.failed(r.row)
	r.row.target = 0
	d.add(&r)
	d.end(time.Minute)
	assert.Contains(t, text.String(), "\n1 of 3 targets hold.")
}
