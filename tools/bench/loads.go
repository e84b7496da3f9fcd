package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// idleLimit is the KiB of shared memory that an idle endpoint must stay under.
const idleLimit = 128

// loadRow runs tools/bench/load with args, for so many times the length that -time gives.
func loadRow(transport, args string, lengths int, against opponent, target float64) row {
	return row{label: "load " + transport, transport: transport, test: args, lengths: lengths, against: against, target: target}
}

func cpuRows() (list []row) {
	add := func(transport, protocol string, rate, callers int, target float64) {
		lengths := 3
		if rate < 100 {
			lengths = 10
		}
		r := loadRow(transport, fmt.Sprint("cpu ", protocol, " ", rate), lengths, netConn, target)
		r.threads = callers
		list = append(list, r)
	}
	// A rate has several callers where one cannot keep it up over net.Conn.
	for _, rate := range []int{10, 100, 1000, 10000} {
		add("shm", "tag", rate, 1, 1)
	}
	add("shm", "tag", 30000, 4, 1)
	for _, protocol := range []string{"http", "grpc"} {
		for _, rate := range []int{10, 100, 1000} {
			add("shm", protocol, rate, 1, 1)
		}
		add("shm", protocol, 10000, 8, 1)
	}
	add("tcp", "tag", 1000, 1, 0)
	add("tcp", "tag", 10000, 1, 0)
	return list
}

func latencyRows() (list []row) {
	const unseen = 0.9 // two runs of the same differ by about that
	add := func(transport, beside string) {
		for _, quantile := range []string{"p50", "p99"} {
			list = append(list, loadRow(transport, "latency "+beside+" "+quantile, 1, undisturbed, unseen))
		}
	}
	for _, transport := range []string{"shm", "tcp"} {
		add(transport, "stopped")
		add(transport, "unreceived")
	}
	add("shm", "gets")
	return list
}

func loadSections() []section {
	return []section{{
		title: "CPU time a request", opponent: "net.Conn", rows: cpuRows(),
		text: "Of both processes, at so many requests a second.",
	}, {
		title: "On a busy machine", opponent: "net.Conn",
		text: "The mean of whole round trips, beside a CPU-bound process on each core or goroutine on each P.",
		rows: []row{loadRow("shm", "busy processes", 5, netConn, 1), loadRow("shm", "busy goroutines", 5, netConn, 1)},
	}, {
		title: "Deadlines under contention", opponent: "sync.Mutex",
		text: "How long after their 10 ms deadlines the calls of 1,000 goroutines return, beside CPU-bound goroutines.",
		rows: []row{loadRow("shm", "late p99", 10, plainMutex, 1), loadRow("shm", "late max", 10, plainMutex, 1)},
	}, {
		title: "An idle endpoint", opponent: "Limit", unit: "KiB",
		text: "Resident shared memory, some seconds after traffic.",
		rows: []row{loadRow("shm", "rings", 20, fixedLimit, 1)},
	}, {
		title: "Beside other peers", opponent: "Undisturbed", rows: latencyRows(),
		text: "Whole round trips, on a worker with 100 peers that do not read, or with bulk gets over cma.",
	}}
}

// loadPlayer runs tools/bench/load, which times itself.
func (b *bench) loadPlayer(name string, r row, flags ...string) *player {
	env := []string{"UCX_NET_DEVICES=lo"}
	if r.transport == "tcp" {
		env = append(env, "UCX_TLS=tcp")
	}
	length := b.duration * time.Duration(r.lengths)
	args := slices.Concat([]string{b.load, "-time", length.String(), "-callers", fmt.Sprint(max(1, r.threads))}, flags, strings.Fields(r.test))
	return &player{name: name, run: func(uint64) (reading, error) {
		stdout, _, err := output(env, args...)
		if err != nil {
			return reading{}, err
		}
		return parseTime(stdout)
	}}
}

func (b *bench) measureLoad(r row) (result, error) {
	if _, err := exec.LookPath(b.load); err != nil {
		return result{}, fmt.Errorf("%w; run make bench at the top of the repository", err)
	}
	rival := b.loadPlayer("control", r, "-control")
	if r.against == fixedLimit {
		rival = &player{run: func(uint64) (reading, error) { return reading{usec: idleLimit}, nil }}
	}
	m := match{row: r, pairs: b.pairs, ours: b.loadPlayer("ucxgo", r), rivals: []*player{rival}}
	return m.play()
}
