package cpu

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxCPUs is the capacity of a [unix.CPUSet].
const maxCPUs = 1024

// List is a list of distinct CPUs, and a flag value written like "0,2-3".
type List []int //nolint:recvcheck // Set alone needs a pointer

// Set replaces the list by the one that text spells.
func (l *List) Set(text string) error {
	var list List
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(from)
		last, err2 := strconv.Atoi(to)
		if err1 != nil || err2 != nil || first > last || last >= maxCPUs {
			return fmt.Errorf("want CPU numbers below %d, such as 1 or 0,2-3", maxCPUs)
		}
		for n := first; n <= last; n++ {
			if !slices.Contains(list, n) {
				list = append(list, n)
			}
		}
	}
	*l = list
	return nil
}

func (l List) String() string {
	items := make([]string, len(l))
	for i, n := range l {
		items[i] = strconv.Itoa(n)
	}
	return strings.Join(items, ",")
}

// Type names the flag's value in help.
func (List) Type() string { return "cpus" }

// Pin confines every thread of the process to the list, and sets GOMAXPROCS to
// its length. An empty list changes nothing.
func (l List) Pin() error {
	if len(l) == 0 {
		return nil
	}
	var want unix.CPUSet
	for _, n := range l {
		want.Set(n)
	}
	// A thread that is not yet pinned may start another, so go round until a
	// pass finds nothing to do.
	for moved := true; moved; {
		var err error
		if moved, err = pinThreads(&want); err != nil {
			return fmt.Errorf("cannot run on CPU %s: %w", l, err)
		}
	}
	runtime.GOMAXPROCS(len(l))
	return nil
}

func pinThreads(want *unix.CPUSet) (moved bool, err error) {
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return false, err
	}
	for _, thread := range threads {
		tid, err := strconv.Atoi(thread.Name())
		if err != nil {
			return false, err
		}
		var got unix.CPUSet
		if unix.SchedGetaffinity(tid, &got) == nil && got == *want {
			continue
		}
		moved = true
		if err = unix.SchedSetaffinity(tid, want); err == nil {
			err = unix.SchedGetaffinity(tid, &got)
		}
		switch {
		case errors.Is(err, unix.ESRCH): // the thread has ended
		case errors.Is(err, unix.EINVAL), err == nil && got != *want: // the kernel drops absent CPUs silently
			return false, errors.New("not all of these are online and allowed to this process")
		case err != nil:
			return false, err
		}
	}
	return moved, nil
}
