package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

const burst = 32

// costRows returns a row for each test, with operations that are begun so many at a time.
func costRows(transport string, size, burst int, target float64, tests ...string) []row {
	return vary(func(r *row) { r.cpus, r.burst = unpinned, burst }, rows(transport, size, target, tests...))
}

func messageCosts(transport string, target float64) (list []row) {
	for _, n := range []int{1, burst} {
		list = slices.Concat(list, costRows(transport, 8, n, target, "tag"), costRows(transport, kib, n, target, "tag"))
	}
	return list
}

func rcCosts(transport string, target float64) (list []row) {
	for _, n := range []int{1, burst} {
		list = slices.Concat(list,
			costRows(transport, 8, n, 0, "put", "fadd"),
			costRows(transport, 8, n, target, "get"),
			costRows(transport, 4*kib, n, target, "put", "get"),
		)
	}
	return slices.Concat(list, costRows(transport, 8, burst, target, "batch_put", "post_put"),
		costRows(transport, 8, burst, 0, "post_add"), messageCosts(transport, target))
}

func softnicSections() []section {
	return []section{{
		title: "The CPU's share of RDMA", opponent: "Thread-safe UCX",
		text: "On softnic, whose own time is left out. One thread drives both workers, so `tag` is a send and its receive. " +
			"`x32` begins 32 operations and then finishes them. Beside a batch, C makes 32 puts. `post_*` ends with a flush on both sides. " +
			"C emulates its atomics with messages here, so those ratios flatter ucxgo; its put is the harder comparison.",
		rows: slices.Concat(rcCosts("rc_mlx5", 1), rcCosts("rc_verbs", 0), messageCosts("ud_mlx5", 0), messageCosts("ud_verbs", 0)),
	}, {
		title: "The same beside single-threaded UCX", opponent: "UCX", text: "Its workers take no lock.",
		rows: vary(func(r *row) { r.label, r.against = "single: "+r.transport, singleThreadedUCX }, rcCosts("rc_mlx5", 0)),
	}, {
		title: "Blocking calls on softnic", opponent: "Thread-safe UCX",
		text: "These times include the adapter's, which runs on the other core. So read the difference, and not the ratio.",
		rows: slices.Concat(
			costRows("rc_mlx5", 8, 1, 0, "blocking_get"),
			costRows("rc_verbs", 8, 1, 0, "blocking_get"),
		),
	}}
}

// costPlayer runs tools/bench/cost or its twin in C, which time themselves for so long.
func (p *programs) costPlayer(name string, r row, length time.Duration, program string, more ...string) *player {
	tls := map[string]string{"rc_mlx5": "rc_x", "rc_verbs": "rc_v", "ud_mlx5": "ud_x", "ud_verbs": "ud_v"}[r.transport]
	args := append([]string{p.softnic, program, r.test, strconv.Itoa(r.size), strconv.Itoa(r.burst), fmt.Sprint(length.Milliseconds())}, more...)
	env := []string{"UCX_TLS=" + tls}
	if program == p.cCost {
		env = append(env, "UCX_IB_MLX5_DEVX=n") // softnic's firmware makes no queues
	}
	return &player{name: name, run: func(uint64) (reading, error) {
		stdout, _, err := output(env, args...)
		if err != nil {
			return reading{}, err
		}
		return parseCost(stdout)
	}}
}

func parseCost(stdout string) (r reading, err error) {
	if _, err := fmt.Sscanln(stdout, &r.usec, &r.iterations, &r.clientAllocs); err != nil || !(r.usec > 0) || r.iterations == 0 {
		return reading{}, fmt.Errorf("no cost in %q", stdout)
	}
	return r, nil
}

func (b *bench) measureCost(r row) (result, error) {
	for _, path := range []string{b.softnic, b.cost, b.cCost} {
		if _, err := exec.LookPath(path); err != nil {
			return result{}, fmt.Errorf("%w; run make bench at the top of the repository", err)
		}
	}
	length := b.duration / 2
	rival := b.costPlayer(b.versions[0].version, r, length, b.cCost)
	if r.against == singleThreadedUCX {
		rival = b.costPlayer(b.versions[0].version, r, length, b.cCost, "single")
	}
	m := match{row: r, pairs: b.pairs, ours: b.costPlayer("ucxgo", r, length, b.cost), rivals: []*player{rival}}
	return m.play()
}
