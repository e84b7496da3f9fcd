package perf

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
)

// Report prints a run, in the table or CSV columns of ucx_perftest.
type Report struct {
	Results   io.Writer
	Notes     io.Writer // what was measured, and over which path
	CSV       bool
	FinalOnly bool

	size     int
	messages float64 // an iteration
	verify   bool
	err      error // of the first failed write to Results
}

const (
	csvHeader = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
	csvRow    = "%d,%.3f,%.3f,%.3f,%.2f,%.2f,%.0f,%.0f\n"

	tableRule   = "+--------------+--------------+----------+---------+---------+----------+----------+-----------+-----------+\n"
	tableHeader = "+--------------+--------------+------------------------------+---------------------+-----------------------+\n" +
		"|              |              |       %8s (usec)        |   bandwidth (MB/s)  |  message rate (msg/s) |\n" +
		tableRule +
		"|    %5s     | # iterations | 50.0%%ile | average | overall |  average |  overall |  average  |  overall  |\n" +
		tableRule
	tableRow = "%18d %10.3f %9.3f %9.3f %11.2f %10.2f %11.0f %11.0f\n"
)

func (r *Report) print(text string) {
	_, err := io.WriteString(r.Results, text)
	r.err = cmp.Or(r.err, err)
}

func (r *Report) begin(s *side, p *Params) {
	r.size, r.messages, r.verify = s.size, 1, s.verify
	if s.test.pingPong {
		r.messages = 2
	}
	path := fmt.Sprintf("transport %s, protocol %s", strings.Join(s.plan.Lanes, "+"), s.plan.Protocol)
	switch {
	case s.plan.Emulated:
		path += " (emulated)"
	case s.peerEmulates:
		path += " (the server's replies are emulated)"
	}
	if s.team != nil {
		path += fmt.Sprintf(", %d goroutines", s.threads)
	}
	terminal.Notef(r.Notes, "%s: %d bytes, window %d, %s memory, %s", s.test.Name, s.size, s.window, p.Memory, path)
	switch {
	case r.CSV:
		r.print(csvHeader)
	case r.FinalOnly:
		r.print(fmt.Sprintf(tableHeader, s.test.column, "Test"))
	default:
		r.print(fmt.Sprintf(tableHeader, s.test.column, "Stage"))
	}
}

func (r *Report) progress(s sample) {
	if !r.FinalOnly {
		r.row("[thread 0]", s)
	}
}

func (r *Report) end(s sample, heap allocations, stagedBytes, emulatedOps uint64) error {
	if r.FinalOnly {
		r.row("", s)
	} else {
		r.row("Final:", s)
	}
	if r.err != nil {
		return fmt.Errorf("print the results: %w", r.err)
	}
	summary := fmt.Sprintf("%d bytes staged", stagedBytes)
	if emulatedOps > 0 {
		summary += fmt.Sprintf(", %d operations emulated", emulatedOps)
	}
	if r.verify {
		summary = fmt.Sprintf("verified every byte of %d iterations, %s", s.overall.iterations, summary)
	}
	terminal.Notef(r.Notes, "%s", summary)
	terminal.Notef(r.Notes, "heap allocations while timed: %d in the client, %d in the server", heap.client, heap.server)
	return nil
}

func (r *Report) row(label string, s sample) {
	const usec, mib = 1e6, 1 << 20
	rate := func(s span) float64 { return float64(s.iterations) * r.messages / s.elapsed.Seconds() }
	recent, overall, size := rate(s.recent), rate(s.overall), float64(r.size)
	format := csvRow
	if !r.CSV {
		format = fmt.Sprintf("%-10s", label) + tableRow
	}
	r.print(fmt.Sprintf(format, s.overall.iterations,
		s.median/r.messages*usec, usec/recent, usec/overall,
		recent*size/mib, overall*size/mib, recent, overall))
}
