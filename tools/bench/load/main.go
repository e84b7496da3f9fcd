// Load runs one side of a row that tools/bench measures under load, and prints
// its figure. It is a module of its own, so that the library does not require
// gRPC. docs/testing.md has the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"time"
)

const usage = `usage: load [FLAGS] TEST

  cpu tag|http|grpc RATE                 CPU time a request; the control is net.Conn
  busy processes|goroutines              a round trip on busy CPUs; the control is net.Conn
  late p99|max                           how late deadlines end; the control is a sync.Mutex
  rings                                  shared memory of an endpoint after -time at rest
  latency stopped|unreceived|gets p50|p99   a round trip beside that; the control is without it

`

// patience is how long a process may live beyond twice the length of its run.
const patience = time.Minute

// A run shorter than shortRun is not held to its pace, which one preemption would spoil.
const shortRun = 200 * time.Millisecond

// load holds the flags.
type load struct {
	control bool
	length  time.Duration
	callers int
	profile string
}

func main() {
	var l load
	flag.BoolVar(&l.control, "control", false, "run what ucxgo is compared with")
	flag.DurationVar(&l.length, "time", time.Second, "length of the measured part")
	flag.IntVar(&l.callers, "callers", 1, "goroutines that share the rate of the cpu test")
	flag.StringVar(&l.profile, "cpuprofile", "", "write a profile to this `file`, and the echo server's to file.echo")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	time.AfterFunc(2*l.length+patience, func() { exit(errors.New("the run does not end")) })
	exit(l.profiled(flag.Args()))
}

// exit ends the process, and with it the workers and goroutines of the run.
func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// repeat calls step on a new goroutine for ever. An error ends the process.
func repeat(step func() error) {
	go func() {
		for {
			if err := step(); err != nil {
				exit(err)
			}
		}
	}()
}

func (l *load) profiled(args []string) error {
	if l.profile == "" {
		return l.run(args)
	}
	file, err := os.Create(l.profile)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = l.run(args)
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

func (l *load) run(args []string) error {
	is := func(name string, operands int) bool { return len(args) == 1+operands && args[0] == name }
	switch {
	case l.length <= 0 || l.callers < 1:
		return errors.New("-time and -callers must be above 0")
	case is("cpu", 2):
		return l.cpu(args[1], args[2])
	case is("busy", 1):
		return l.busy(args[1])
	case is("late", 1):
		return l.late(args[1])
	case is("rings", 0):
		return l.rings()
	case is("latency", 2):
		return l.latency(args[1], args[2])
	case is(echoRole, 2):
		return serveEcho(args[1], args[2])
	case is(bystanderRole, 1):
		return serveBystander(args[1])
	case is(hogRole, 1):
		return hog(args[1])
	}
	return fmt.Errorf("no test %q; load -h lists them", strings.Join(args, " "))
}

// report prints the figure first, which is all that bench reads.
func report(figure float64, unit, details string) error {
	_, err := fmt.Printf("%.3f %s; %s\n", figure, unit, details)
	return err
}

func usec(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
