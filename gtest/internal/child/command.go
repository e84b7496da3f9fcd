package child

import (
	"os"
	"os/exec"
	"syscall"
)

// Options say how a child starts.
type Options struct {
	Args []string
	// Env is added to PATH. The child has no other variable of ours.
	Env        []string
	Attributes syscall.SysProcAttr
}

const rerunVariable = "UCXGO_TEST_RERUN"

func searchPath() string { return "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin" }

// command returns the test binary, with mark set in its environment.
func (o Options) command(mark string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if o.Attributes.Credential != nil {
		self = "/proc/self/exe" // another user may be barred from the binary's folder
	}
	cmd := exec.Command(self, o.Args...)
	cmd.Env = append([]string{mark + "=1", "GORACE=halt_on_error=1 atexit_sleep_ms=20", searchPath()}, o.Env...)
	o.Attributes.Pdeathsig = syscall.SIGKILL // a stopped child would not see its input end
	cmd.SysProcAttr, cmd.Stderr = &o.Attributes, os.Stderr
	return cmd, nil
}

// Rerun runs the test binary to its end, with our output. It takes no orders, and
// [Main] lets it go on to its tests.
func Rerun(o Options) error {
	cmd, err := o.command(rerunVariable)
	if err != nil {
		return err
	}
	cmd.Stdout = os.Stdout
	return cmd.Run()
}

// Rerunning reports whether [Rerun] started this process.
func Rerunning() bool { return os.Getenv(rerunVariable) != "" }

// AsRoot is [Rerun] with our environment, as the root of a new user namespace, who
// may make others. It starts in those of cloneFlags.
func AsRoot(cloneFlags uintptr, args ...string) error {
	return Rerun(Options{Args: args, Env: append(os.Environ(), searchPath()), Attributes: syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | cloneFlags,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}})
}
