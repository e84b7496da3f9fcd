package job

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// jobFile exists only on Cray's kernel.
const jobFile = "/proc/job"

// parseCorespec finds "num_sys_cpus N" on any line that starts with "corespec".
func parseCorespec(text string) (reserved *int, _ error) {
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		at := slices.Index(words, "num_sys_cpus")
		if at < 1 || words[0] != "corespec" {
			continue
		}
		n, err := parseNumber(append(words, "")[at+1], 0, math.MaxInt32)
		if err != nil {
			return nil, fmt.Errorf("after num_sys_cpus: %w", err)
		}
		return &n, nil
	}
	return reserved, nil
}

// Controls tell Cray's kernel where to run threads. On other kernels they do
// nothing, and return nil.
type Controls struct {
	// Root, if not empty, is the directory that stands for "/".
	Root string
}

// MarkHelperThread declares the calling goroutine's thread to be no part of the
// application, so that it may run on the reserved cores. The goroutine stays
// locked to the thread, which therefore ends with it.
func (c Controls) MarkHelperThread() error {
	runtime.LockOSThread()
	written, err := c.write(fmt.Sprintf("/proc/self/task/%d/task_is_app", syscall.Gettid()), "0")
	if !written {
		runtime.UnlockOSThread()
	}
	return err
}

// ApplyAffinity says whether the job's affinity binds the threads that start
// from now on. Turn it off before starting one for the reserved cores.
func (c Controls) ApplyAffinity(on bool) error { return c.turn("affinity_apply", on) }

// UseUnassignedCPUs says whether the threads that start from now on may run on
// CPUs that no rank was given.
func (c Controls) UseUnassignedCPUs(on bool) error { return c.turn("affinity_unassigned_cpus", on) }

func (c Controls) turn(control string, on bool) error {
	verb := "disable_"
	if on {
		verb = "enable_"
	}
	_, err := c.write(jobFile, verb+control)
	return err
}

func (c Controls) write(name, text string) (written bool, _ error) {
	f, err := os.OpenFile(filepath.Join(cmp.Or(c.Root, "/"), name), os.O_WRONLY|os.O_TRUNC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	n, err := f.WriteString(text)
	return n > 0, errors.Join(err, f.Close())
}
