package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// document prints Markdown, each row as soon as it is measured.
type document struct {
	out           io.Writer
	err           error // of the first failed write
	targets, held int
}

func (d *document) printf(format string, args ...any) {
	_, err := fmt.Fprintf(d.out, format, args...)
	d.err = cmp.Or(d.err, err)
}

func (d *document) line(cells ...string) { d.printf("| %s |\n", strings.Join(cells, " | ")) }

func (d *document) begin(s *section) {
	d.printf("\n## %s\n\n%s\n\n", s.title, s.text)
	unit := ", " + cmp.Or(s.unit, "µs")
	d.line("Row", s.opponent+unit, "Which", "ucxgo"+unit, "Ratio", "Target", "Verdict", "Allocations", "Pairs")
	d.printf("%s|\n", strings.Repeat("|---", 9))
}

func (d *document) add(r *result) {
	var target, outcome string
	if r.row.target > 0 {
		target, outcome = strconv.FormatFloat(r.row.target, 'f', -1, 64), verdict(r.ratio.median, r.row.target, r.pairs)
		if d.targets++; outcome == holds {
			d.held++
		}
	}
	var allocations string
	if r.row.lengths == 0 {
		allocations = allocationText(r.clientAllocs) + " / " + allocationText(r.serverAllocs)
	}
	d.line(r.row.String(), r.theirs.format(timeText), r.rival, r.ours.format(timeText), r.ratio.format(ratioText),
		target, outcome, allocations, pairsText(r))
}

func (d *document) failed(r row) {
	if r.target > 0 {
		d.targets++
	}
	d.line(r.String(), "", "", "", "", "", "**failed**", "", "")
}

func (d *document) end(took time.Duration) {
	d.printf(`
%d of %d targets hold. This took %v.

Unless a table says otherwise, times are for one operation or half a round trip, as median (quartiles). A ratio is the other's time divided by ours
within each pair of runs, never rounded up. Allocations are heap objects an iteration, client / server. Pairs are
counted by the distance between the cores; one in which they moved is run again, up to %d times a row.
`, d.held, d.targets, took.Round(time.Second), maxRepeats)
}

// allocationText keeps "0" for none at all.
func allocationText(each float64) string {
	switch {
	case each == 0:
		return "0"
	case each < 0.001:
		return "<0.001"
	}
	return strconv.FormatFloat(each, 'f', 3, 64)
}

func pairsText(r *result) string {
	var parts []string
	for _, at := range []distance{near, far, moved, unprobed} {
		if n := r.distances[at]; n > 0 {
			parts = append(parts, strings.TrimSpace(fmt.Sprint(n, " ", at)))
		}
	}
	return strings.Join(parts, ", ")
}
