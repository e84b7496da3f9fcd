package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// MarkHelperThread tells Cray's kernel that the calling goroutine's thread is no
// part of the application, so that it may run on the reserved cores. The
// goroutine stays locked to the thread, which therefore ends with it. On other
// kernels it does nothing.
func MarkHelperThread() error { return controls("/").markHelperThread() }

// ApplyAffinity tells Cray's kernel whether the job's affinity binds the threads
// that start from now on. Turn it off before starting one for the reserved
// cores. On other kernels it does nothing.
func ApplyAffinity(on bool) error { return controls("/").applyAffinity(on) }

// UseUnassignedCPUs tells Cray's kernel whether the threads that start from now
// on may run on CPUs that no rank was given. On other kernels it does nothing.
func UseUnassignedCPUs(on bool) error { return controls("/").useUnassignedCPUs(on) }

// controls is the directory that holds proc.
type controls string

func (c controls) markHelperThread() error {
	runtime.LockOSThread()
	written, err := c.write(fmt.Sprintf("/proc/self/task/%d/task_is_app", syscall.Gettid()), "0")
	if !written {
		runtime.UnlockOSThread()
	}
	return err
}

func (c controls) applyAffinity(on bool) error { return c.turn("affinity_apply", on) }

func (c controls) useUnassignedCPUs(on bool) error { return c.turn("affinity_unassigned_cpus", on) }

func (c controls) turn(control string, on bool) error {
	verb := "disable_"
	if on {
		verb = "enable_"
	}
	_, err := c.write(jobFile, verb+control)
	return err
}

func (c controls) write(name, text string) (written bool, _ error) {
	f, err := os.OpenFile(filepath.Join(string(c), name), os.O_WRONLY|os.O_TRUNC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	n, err := f.WriteString(text)
	return n > 0, errors.Join(err, f.Close())
}
