// Bench runs ucxgo and C UCX in turn on cores 0 and 1, and prints the figures
// of docs/performance.md as Markdown. Run it from the top of the repository,
// as make bench does.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// bench holds the flags.
type bench struct {
	programs
	rows     *regexp.Regexp
	sizes    []int // of the sweep
	pairs    int
	duration time.Duration
	svg      string
	lab      bool
}

func main() {
	var err error
	if len(os.Args) > 1 && os.Args[1] == connCommand {
		err = connProcess(os.Args[2:])
	} else {
		err = parseFlags().run(os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() *bench {
	b := &bench{rows: regexp.MustCompile(""), sizes: sweepSizes}
	cache, _ := os.UserCacheDir() // without one, the search for UCX fails and says what to do
	flag.Func("rows", "measure the rows whose first cell matches this `regexp`, such as 'shm tag_lat'", func(text string) (err error) {
		b.rows, err = regexp.Compile(text)
		return err
	})
	flag.Func("sizes", "sweep this `list` of bytes, such as 64,512,32768", func(text string) (err error) {
		b.sizes, err = parseSizes(text)
		return err
	})
	flag.IntVar(&b.pairs, "pairs", enoughPairs, "pairs of runs for each row")
	flag.DurationVar(&b.duration, "time", 200*time.Millisecond, "length of a run")
	flag.StringVar(&b.ucxgo, "ucxgo", "bin/ucxgo", "`path` of the command to measure")
	flag.StringVar(&b.baseline, "baseline", "", "compare with the ucxgo at this `path`, and not with UCX")
	flag.StringVar(&b.peer, "peer", "scripts/ucx-peer", "`path` of the script that runs UCX")
	flag.StringVar(&b.newUCX, "ucx", filepath.Join(cache, "ucxgo/ucx-1.22"), "`prefix` of UCX 1.22")
	flag.StringVar(&b.oldUCX, "old-ucx", "/usr", "`prefix` of UCX 1.13.1")
	flag.StringVar(&b.softnic, "softnic", "scripts/softnic", "`path` of the script that runs a program on the software adapter")
	flag.StringVar(&b.cost, "cost", "bin/cost", "`path` of tools/bench/cost")
	flag.StringVar(&b.cCost, "c-cost", "bin/cost-c", "`path` of its twin in C")
	flag.StringVar(&b.load, "load", "bin/load", "`path` of tools/bench/load")
	flag.StringVar(&b.written, "written", "bin/written.so", "`path` of the library that makes ucx_perftest write its buffers")
	flag.StringVar(&b.svg, "svg", "bin/bandwidth.svg", "`file` for the plot")
	flag.BoolVar(&b.lab, "lab", false, "measure rc_verbs instead, inside the guest of scripts/rdma-lab")
	flag.Parse()
	return b
}

// chosen returns the sections, with only the rows that were asked for.
func (b *bench) chosen() ([]section, error) {
	all := hostSections(b.sizes)
	if b.lab {
		all = labSections()
	}
	if b.baseline != "" {
		all = besideBuild(all)
	} else if !b.lab {
		all = slices.Concat(all, loadSections(), softnicSections())
	}
	for i := range all {
		all[i].rows = slices.DeleteFunc(all[i].rows, func(r row) bool { return !b.rows.MatchString(r.String()) })
	}
	all = slices.DeleteFunc(all, func(s section) bool { return len(s.rows) == 0 })
	if len(all) == 0 {
		return nil, fmt.Errorf("no row matches %q; their names are like 'shm tag_bw 4 KiB'", b.rows)
	}
	return all, nil
}

func (b *bench) run(out io.Writer) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; -rows picks rows", flag.Arg(0))
	case b.pairs < 1 || b.duration <= 0:
		return errors.New("-pairs and -time must be above 0")
	}
	sections, err := b.chosen()
	if err != nil {
		return err
	}
	if !b.lab { // whose adapter belongs to the guest's own namespace
		if err := isolate(); err != nil {
			return err
		}
	}
	if err := b.find(); err != nil {
		return err
	}
	start, doc := time.Now(), &document{out: out}
	var failures []error
	for _, s := range sections {
		doc.begin(&s)
		var points []result
		for _, r := range s.rows {
			res, err := b.measure(r)
			if err != nil {
				failures = append(failures, fmt.Errorf("%v: %w", r, err))
				doc.failed(r)
				continue
			}
			doc.add(&res)
			if r.plotted() {
				points = append(points, res)
			}
		}
		if len(points) > 0 {
			failures = append(failures, os.WriteFile(b.svg, []byte(plot(points)), 0o666))
			doc.printf("\nThe plot is in %s.\n", b.svg)
		}
	}
	doc.end(time.Since(start))
	return errors.Join(append(failures, doc.err)...)
}

func (b *bench) measure(r row) (result, error) {
	if r.lengths > 0 {
		return b.measureLoad(r)
	}
	if r.burst > 0 {
		return b.measureCost(r)
	}
	m := match{row: r, pairs: b.pairs, duration: b.duration, ours: b.ours(r), rivals: b.rivals(r)}
	if r.target == 0 || r.swept {
		m.duration /= 3
	}
	if r.cpus == twoCores && !b.lab {
		m.probe = probe
	}
	return m.play()
}
