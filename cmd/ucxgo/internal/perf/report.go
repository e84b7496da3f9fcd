package perf

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/terminal"
	"github.com/ucxgo/ucxgo/ucp"
)

// Report prints a run, in the table or CSV columns of ucx_perftest.
type Report struct {
	Results   io.Writer
	Notes     io.Writer // what was measured, and over which path
	CSV       bool
	FinalOnly bool
	// Separators groups the table's counts in thousands.
	Separators bool
	// Percentile is the rank of the first column of times. 0 means the median.
	Percentile float64
	// Batches are the files of a batch, and Names those of this run's line in each.
	Batches, Names []string

	headed   bool // a batch has one header
	size     int
	messages float64 // an iteration
	verify   bool
	ucx      bool  // the server is ucx_perftest, which has no count of allocations
	err      error // of the first failed write to Results
}

const (
	csvHeader = "iterations,%.1f_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"
	csvRow    = "%s,%.3f,%.3f,%.3f,%.2f,%.2f,%s,%s\n"

	tableRule   = "+--------------+--------------+----------+---------+---------+----------+----------+-----------+-----------+\n"
	tableHeader = "+--------------+--------------+------------------------------+---------------------+-----------------------+\n" +
		"|              |              |       %8s (usec)        |   bandwidth (MB/s)  |  message rate (msg/s) |\n" +
		tableRule +
		"|    %5s     | # iterations | %4.1f%%ile | average | overall |  average |  overall |  average  |  overall  |\n" +
		tableRule
	tableRow = "%18s %10.3f %9.3f %9.3f %11.2f %10.2f %11s %11s\n"
)

func (r *Report) print(text string) {
	_, err := io.WriteString(r.Results, text)
	r.err = cmp.Or(r.err, err)
}

func (r *Report) begin(s *side, p *Params) {
	r.size, r.messages, r.verify, r.ucx = s.size, 1, s.verify, s.ucx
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
	if !r.headed {
		r.printHeader(s.test.column)
	}
	if name := r.name("/"); name != "" && !r.CSV && !r.FinalOnly {
		r.print("+" + name + tableRule[min(len(name)+1, len(tableRule)-1):])
	}
}

// noteServed names the path of a server's side. The client chooses the protocol.
func noteServed(notes io.Writer, s *side) {
	path := strings.Join(s.plan.Lanes, "+")
	if s.plan.Emulated {
		path += " (emulated)"
	}
	terminal.Notef(notes, "%s: %d bytes, transport %s", s.test.Name, s.size, path)
}

func (r *Report) rank() float64 { return cmp.Or(r.Percentile, medianRank) }

func (r *Report) name(separator string) string {
	return terminal.Printable(strings.Join(r.Names, separator))
}

func (r *Report) printHeader(column string) {
	r.headed = true
	switch {
	case r.CSV:
		for _, file := range r.Batches {
			r.print(filepath.Base(file) + ",")
		}
		r.print(fmt.Sprintf(csvHeader, r.rank()))
	case r.FinalOnly:
		r.print(fmt.Sprintf(tableHeader, column, "Test", r.rank()))
	default:
		r.print(fmt.Sprintf(tableHeader, column, "Stage", r.rank()))
	}
}

func (r *Report) progress(s sample) {
	if !r.FinalOnly {
		r.row("[thread 0]", s)
	}
}

func (r *Report) end(s sample, heap allocations, before, after *ucp.Stats) error {
	if r.FinalOnly {
		r.row(fmt.Sprintf("%10s", r.name("/")), s)
	} else {
		r.row("Final:", s)
	}
	if r.err != nil {
		return fmt.Errorf("print the results: %w", r.err)
	}
	summary := fmt.Sprintf("%d bytes staged", after.Staged.Bytes-before.Staged.Bytes)
	if emulatedOps := after.Emulated.Ops - before.Emulated.Ops; emulatedOps > 0 {
		summary += fmt.Sprintf(", %d operations emulated", emulatedOps)
	}
	if r.verify {
		summary = fmt.Sprintf("verified every byte of %d iterations, %s", s.overall.iterations, summary)
	}
	terminal.Notef(r.Notes, "%s", summary)
	counts := fmt.Sprintf("%d in the client", heap.client)
	if !r.ucx {
		counts += fmt.Sprintf(", %d in the server", heap.server)
	}
	terminal.Notef(r.Notes, "heap allocations while timed: %s", counts)
	return nil
}

func (r *Report) row(label string, s sample) {
	const usec, mib = 1e6, 1 << 20
	rate := func(s span) float64 { return float64(s.iterations) * r.messages / s.elapsed.Seconds() }
	recent, overall, size := rate(s.recent), rate(s.overall), float64(r.size)
	format, prefix := csvRow, ""
	if !r.CSV {
		format, prefix = tableRow, fmt.Sprintf("%-10s", label)
	} else if len(r.Names) > 0 {
		prefix = r.name(",") + ","
	}
	r.print(prefix + fmt.Sprintf(format, r.count(float64(s.overall.iterations)),
		s.median/r.messages*usec, usec/recent, usec/overall,
		recent*size/mib, overall*size/mib, r.count(recent), r.count(overall)))
}

func (r *Report) count(n float64) string {
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for end := len(digits) - 3; end > 0 && r.Separators && !r.CSV; end -= 3 {
		digits = digits[:end] + "," + digits[end:]
	}
	return digits
}
