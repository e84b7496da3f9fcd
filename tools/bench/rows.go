package main

import (
	"fmt"
	"slices"
	"strings"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// The values of perftest's -c.
	twoCores = "0,1"
	oneCore  = "0"
	unpinned = ""
)

// opponent is what a row compares ucxgo with.
type opponent int

const (
	cUCX opponent = iota
	oneGoroutine
	netConn
	plainCopy
	otherBuild
	singleThreadedUCX
	plainMutex
	undisturbed
	fixedLimit
)

// row is one comparison.
type row struct {
	label     string // opens the name
	transport string
	test      string
	size      int
	heap      bool
	posted    bool
	threads   int // 0 for perftest's default
	burst     int // operations begun at a time; above 0 only on softnic
	lengths   int // of -time, that a run takes; above 0 only for tools/bench/load, whose arguments are in test
	swept     bool
	cpus      string
	against   opponent
	target    float64 // the opponent's time divided by ours; 0 for none
}

func (r row) String() string {
	if r.lengths > 0 {
		return r.label + " " + r.test
	}
	name := fmt.Sprintf("%s %s %s", r.label, r.test, sizeText(r.size))
	if r.burst > 0 {
		name += fmt.Sprint(" x", r.burst)
	}
	if r.burst > 0 && strings.HasSuffix(r.test, "add") {
		name += ", emulated by C"
	}
	if r.posted {
		name += ", posted"
	}
	if r.heap {
		name += ", heap"
	}
	if r.emulated() {
		name += ", emulated"
	}
	return name
}

// emulated reports whether the target's software runs for a one-sided operation.
func (r row) emulated() bool {
	return r.transport == "tcp" && (r.test == "ucp_put_bw" || r.test == "ucp_get")
}

// plotted reports whether the row is a point of the plot.
func (r row) plotted() bool { return r.swept && r.test == "tag_bw" && !r.heap }

// selfTimed reports whether the row's programs stop by the clock, and not after a count.
func (r row) selfTimed() bool { return r.burst > 0 || r.lengths > 0 }

func sizeText(size int) string {
	switch {
	case size%mib == 0:
		return fmt.Sprint(size/mib, " MiB")
	case size%kib == 0:
		return fmt.Sprint(size/kib, " KiB")
	}
	return fmt.Sprint(size, " B")
}

// section is one table.
type section struct {
	title, text string
	opponent    string // heads its column
	unit        string // of the figures, unless that is µs
	rows        []row
}

// rows returns a row for each test, against UCX on two cores.
func rows(transport string, size int, target float64, tests ...string) (list []row) {
	for _, test := range tests {
		list = append(list, row{label: transport, transport: transport, test: test, size: size, cpus: twoCores, target: target})
	}
	return list
}

// vary joins lists of rows, and changes each row.
func vary(change func(*row), lists ...[]row) []row {
	all := slices.Concat(lists...)
	for i := range all {
		change(&all[i])
	}
	return all
}

func mainRows() []row {
	return slices.Concat(
		rows("shm", 8, 1.2, "tag_lat", "ucp_am_lat", "ucp_put_lat"),
		rows("shm", 8, 2, "tag_bw"),
		rows("shm", 8, 1.5, "ucp_am_bw"),
		rows("shm", 8, 1.2, "ucp_put_bw"),
		rows("shm", 8, 2, "ucp_get", "ucp_fadd"),
		rows("shm", 4*kib, 1.5, "tag_bw", "ucp_put_bw", "ucp_get"),
		rows("shm", 64*kib, 2, "tag_bw"),
		rows("shm", mib, 2, "tag_bw"),
		rows("shm", 16*mib, 2, "tag_bw"),
		vary(func(r *row) { r.heap = true }, rows("shm", mib, 1.1, "tag_bw")),
		rows("shm", mib, 1, "ucp_put_bw", "ucp_get"),
		rows("shm", 16*mib, 1.2, "ucp_put_bw"),
		rows("tcp", 8, 1.1, "tag_lat"),
		rows("tcp", 8, 20, "tag_bw"),
		rows("tcp", 4*kib, 5, "tag_bw"),
		rows("tcp", mib, 1.1, "tag_bw", "ucp_put_bw"),
	)
}

func goroutineRows() []row {
	team := func(label, cpus string) []row {
		return vary(func(r *row) { r.label, r.cpus, r.threads, r.against = label, cpus, 64, oneGoroutine }, rows("shm", 8, 0.7, "tag_bw"))
	}
	return slices.Concat(team("goroutines, pinned,", twoCores), team("goroutines, unpinned,", unpinned))
}

func baselineRows() []row {
	conn := rows("tcp", 8, 0, "tag_lat")
	for _, size := range []int{8, 4 * kib, mib} {
		conn = append(conn, rows("tcp", size, 0, "tag_bw")...)
	}
	var copies []row
	for _, size := range []int{4 * kib, 64 * kib, mib, 16 * mib} {
		copies = append(copies, rows("shm", size, 0, "ucp_put_bw")...)
	}
	return slices.Concat(
		vary(func(r *row) { r.label, r.against = "net.Conn:", netConn }, conn),
		vary(func(r *row) { r.label, r.against = "copy:", plainCopy }, copies),
	)
}

// sweepSizes lie between the powers of two, to which both libraries may have been tuned.
var sweepSizes = []int{8, 72, 600, 5000, 30 * kib, 240 * kib, 3 * mib, 16 * mib}

func sweepRows(sizes []int) (list []row) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, test := range []row{{test: "tag_bw"}, {test: "tag_bw", heap: true}, {test: "ucp_put_bw"}, {test: "ucp_get"}} {
			for _, size := range sizes {
				list = append(list, vary(func(r *row) { r.heap = test.heap }, rows(transport, size, 1, test.test))...)
			}
		}
		list = append(list, vary(func(r *row) { r.posted = true }, rows(transport, 8, 1, "ucp_put_bw"))...)
	}
	return vary(func(r *row) { r.label, r.swept = "sweep "+r.transport, true }, list)
}

func hostSections(sizes []int) []section {
	return []section{{
		title: "Beside UCX", opponent: "UCX", rows: mainRows(),
		text: "One process on each core. tcp runs over loopback.",
	}, {
		title: "Both processes on one core", opponent: "UCX",
		text: "Over shm, with UCX in its sleeping mode (`-E sleep`).",
		rows: vary(func(r *row) { r.label, r.cpus = "one core:", oneCore }, rows("shm", 8, 2, "tag_lat")),
	}, {
		title: "64 goroutines on one worker", opponent: "One goroutine", rows: goroutineRows(),
		text: "Over shm, with `-T 64` on both sides. The ratio is the share of one goroutine's message rate that they keep.",
	}, {
		title: "Beside plain Go", opponent: "Plain Go", rows: baselineRows(),
		text: "`net.Conn` over loopback with one write a message, beside tcp; `copy` on one core, beside shm.",
	}, {
		title: "Every size", opponent: "UCX", rows: sweepRows(sizes),
		text: "As the first table, from shorter runs. The plot shows `tag_bw` with the library's buffers.",
	}}
}

// besideBuild turns the rows that have a target into a comparison with another build.
func besideBuild(sections []section) []section {
	s := section{title: "Beside another build", opponent: "Baseline", text: "The baseline is the ucxgo that -baseline names."}
	for _, other := range sections {
		s.rows = append(s.rows, slices.DeleteFunc(other.rows, func(r row) bool { return r.target == 0 })...)
	}
	s.rows = vary(func(r *row) { r.against, r.target = otherBuild, 1 }, s.rows)
	return []section{s}
}

func labSections() []section {
	return []section{{
		title: "rc_verbs on Soft-RoCE (emulated)", opponent: "UCX",
		text: "A software adapter in an emulated machine: these figures say little about hardware.",
		rows: slices.Concat(
			rows("rc_verbs", 8, 1, "ucp_put_lat", "tag_lat", "tag_bw"),
			rows("rc_verbs", 64*kib, 1, "ucp_put_bw", "ucp_get"),
		),
	}}
}
