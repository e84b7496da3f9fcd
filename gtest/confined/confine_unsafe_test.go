package confined_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// confine obeys the orders that change what the guest's process may do.
func confine(o order, a *answer) error {
	switch o.Verb {
	case "descriptors":
		return leaveDescriptors(o.N)
	case "address space":
		return leaveAddressSpace(o.N)
	case "lift":
		return errors.Join(setLimit(unix.RLIMIT_NOFILE, unix.RLIM_INFINITY), setLimit(unix.RLIMIT_AS, unix.RLIM_INFINITY))
	case "cpu":
		var used unix.Rusage
		err := unix.Getrusage(unix.RUSAGE_SELF, &used)
		a.N = int(used.Utime.Nano() + used.Stime.Nano())
		return err
	case "user": // which clears the flag that an exec would set again
		return errors.Join(syscall.Setgid(o.N), syscall.Setuid(o.N), unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0))
	case "seccomp":
		return refuse(uint32(o.N))
	case "old kernel":
		return imitateOldKernel()
	case "sh":
		if out, err := exec.Command("sh", "-ec", o.Name).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
	return fmt.Errorf("unknown order %q", o.Verb)
}

func setLimit(resource int, value uint64) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return err
	}
	limit.Cur = min(value, limit.Max)
	return unix.Setrlimit(resource, &limit)
}

// leaveDescriptors lets room more be opened. With none, closing one does not help.
func leaveDescriptors(room int) error {
	limit := 3
	for ; room > 0; limit++ {
		if _, err := unix.FcntlInt(uintptr(limit), unix.F_GETFD, 0); err != nil {
			room--
		}
	}
	return setLimit(unix.RLIMIT_NOFILE, uint64(limit))
}

// leaveAddressSpace first gives Go's runtime spare threads and heap, since it
// ends the process when it cannot get them.
func leaveAddressSpace(room int) error {
	const threads = 16
	var locked, ended sync.WaitGroup
	locked.Add(threads)
	for range threads {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	ended.Wait()
	runtime.KeepAlive(make([]byte, 32<<20))
	runtime.GC()

	statm, err := os.Open("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages int
	_, err = fmt.Fscan(statm, &pages)
	return errors.Join(err, statm.Close(), setLimit(unix.RLIMIT_AS, uint64(pages*os.Getpagesize()+room)))
}

// refuse makes a system call fail with EPERM on all threads, as Docker's filter does.
func refuse(call uint32) error {
	return install(failIf(call, callNumber, unix.BPF_JEQ, call, unix.EPERM))
}

// imitateOldKernel refuses the calls, seals, advice and TCP options that came after Linux 4.18.
func imitateOldKernel() error {
	const second, third = 24, 32 // the low halves of the arguments in seccomp_data
	return install(slices.Concat(
		[]unix.SockFilter{load(callNumber), jump(unix.BPF_JGE, unix.SYS_PIDFD_SEND_SIGNAL, 1), fail(unix.ENOSYS)},
		[]unix.SockFilter{load(second), jump(unix.BPF_JEQ, unix.F_ADD_SEALS, failIfLength)},
		failIf(unix.SYS_FCNTL, third, unix.BPF_JGE, unix.F_SEAL_FUTURE_WRITE, unix.EINVAL),
		[]unix.SockFilter{load(second), jump(unix.BPF_JEQ, unix.IPPROTO_TCP, failIfLength)},
		failIf(unix.SYS_SETSOCKOPT, third, unix.BPF_JGT, unix.TCP_INQ, unix.ENOPROTOOPT),
		failIf(unix.SYS_MADVISE, third, unix.BPF_JGE, unix.MADV_COLD, unix.EINVAL),
		failIf(unix.SYS_MEMFD_CREATE, second, unix.BPF_JSET, unix.MFD_NOEXEC_SEAL|unix.MFD_EXEC, unix.EINVAL),
	))
}

const callNumber, failIfLength = 0, 5

// failIf makes a call fail if the word at an offset of seccomp_data passes a test.
func failIf(call, offset uint32, test uint16, value uint32, errno unix.Errno) []unix.SockFilter {
	return []unix.SockFilter{load(callNumber), jump(unix.BPF_JEQ, call, 3), load(offset), jump(test, value, 1), fail(errno)}
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// jump skips some instructions unless the loaded word passes a test.
func jump(test uint16, value uint32, skip uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: skip}
}

func fail(errno unix.Errno) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// install puts a filter on all threads, which allows whatever it does not fail.
func install(filter []unix.SockFilter) error {
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return err
}
