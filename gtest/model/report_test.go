package model_test

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// failure is the first thing that went wrong in a program.
type failure struct {
	rule, text string // rule is the same for all failures of one check
	steps      []string
	state      []string
	goroutines []string // only of a hang
}

// failf ends the program. The caller holds p.mu.
func (p *program) failf(format string, args ...any) {
	p.fail(format, args, func(f *failure) { f.state = p.state() })
}

// hangf is failf for something that has not happened.
func (p *program) hangf(format string, args ...any) {
	p.fail(format, args, func(f *failure) { f.goroutines, f.state = p.goroutines(), p.state() })
}

func (p *program) fail(format string, args []any, addDetails func(*failure)) {
	if p.failed.Swap(true) {
		return
	}
	f := &failure{rule: format, text: fmt.Sprintf(format, args...), steps: p.trace.snapshot()}
	addDetails(f)
	p.failure <- f
	p.wake()
}

// failOnPanic is deferred, so that a panic inside a call is reported with its steps.
func (p *program) failOnPanic() {
	if cause := recover(); cause != nil {
		p.fail("panic: %v", []any{cause}, func(f *failure) { f.goroutines = []string{string(debug.Stack())} })
	}
}

// state lists the pending calls, and what the library says of each endpoint and worker.
func (p *program) state() (lines []string) {
	for _, c := range p.pending {
		if c.cancel != nil { // somebody waits for it
			lines = append(lines, fmt.Sprint("waiting for ", c))
		}
	}
	const most = 30
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and for %d more", len(lines)-most))
	}
	endpoints, workers, answer := slices.Clone(p.endpoints), slices.Clone(p.workers), make(chan []string, 1)
	go func() { answer <- describe(endpoints, workers) }()
	select {
	case described := <-answer:
		return append(lines, described...)
	case <-time.After(2 * time.Second):
		return append(lines, "the counters cannot be read: a worker is locked")
	}
}

func describe(endpoints []*endpoint, workers []*worker) (lines []string) {
	for _, e := range endpoints {
		lines = append(lines, fmt.Sprintf("%v to %v: Err is %v;%s", e, e.peer, e.Err(), nonzero(maps.Collect(e.Stats().All()))))
	}
	for _, w := range workers {
		lines = append(lines, fmt.Sprintf("%v:%s", w, nonzero(w.TransportCounters())))
	}
	return lines
}

func nonzero(counters map[string]uint64) (list string) {
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		if counters[name] > 0 {
			list += fmt.Sprintf(" %s=%d", name, counters[name])
		}
	}
	return list
}

// goroutines returns the stacks of the program, and of what the library has started for it.
func (p *program) goroutines() []string {
	var profile bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Buffer takes everything
	label := fmt.Sprintf("%q:%q", programLabel, fmt.Sprint(p.id))
	stacks := slices.DeleteFunc(strings.Split(profile.String(), "\n\n"), func(s string) bool { return !strings.Contains(s, label) })
	for i, stack := range stacks {
		stacks[i] = stackNoise.ReplaceAllString(stack, "") + "\n"
	}
	return stacks
}

var (
	stackNoise = regexp.MustCompile(`(?m)( @ 0x.*|^#\t0x\w+|\+0x\w+|github\.com/ucxgo/ucxgo/|^# labels.*\n)`)
	// references are how a line names a call or a message.
	references = regexp.MustCompile(`#\d+\b|message \d+\b`)
	// disturbances are the steps that can affect any call.
	disturbances = regexp.MustCompile(`ms  (pause|packet faults|heal|drain|log:|#\d+ (Shutdown|(Endpoint|Listener|Remote|Memory|Worker|Context)\.Close))`)
)

// relatedSteps picks the steps that name a call or message of the failure, and the
// disturbances with their results.
func (f *failure) relatedSteps() (related []string) {
	names := references.FindAllString(f.text, -1)
	for _, step := range f.steps {
		named := references.FindAllString(step, -1)
		if disturbances.MatchString(step) || slices.ContainsFunc(named, func(name string) bool { return slices.Contains(names, name) }) {
			related = append(related, step)
			names = append(names, named...)
		}
	}
	return related
}

func (p *program) report(f *failure) string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d on %s: %s\n", p.seed, p.tls, f.text)
	section := func(title string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(&b, "\n== %s\n%s\n", title, strings.Join(lines, "\n"))
		}
	}
	section("Replay", fmt.Sprintf("go test ./gtest/model -replay -seed %d", p.seed))
	section("Setup", fmt.Sprint(p.setup))
	section("Related steps", f.relatedSteps()...)
	section("State", f.state...)
	section("Goroutines", f.goroutines...)
	section("All steps", f.steps...)
	return b.String()
}
