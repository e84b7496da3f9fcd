package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
)

// The parts that a child plays.
const (
	echoRole      = "echo"
	bystanderRole = "bystander"
	hogRole       = "hog"
)

// child is another process of this program. The kernel kills it when this one ends, and
// the run fails if it ends before it is stopped.
type child struct {
	cmd     *exec.Cmd
	stdin   io.Closer
	address string
	stopped atomic.Bool
	ended   chan error
}

// spawn returns once the child has called [ready].
func (l *load) spawn(role string, operands ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "-time", l.length.String())
	if l.profile != "" && role == echoRole {
		cmd.Args = append(cmd.Args, "-cpuprofile", l.profile+"."+role)
	}
	cmd.Args = append(append(cmd.Args, role), operands...)
	cmd.Stderr = os.Stderr
	// The signal comes when the forking thread ends, which only a locked one does early.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the %s process did not start: %w", role, err)
	}
	c := &child{cmd: cmd, stdin: stdin, address: strings.TrimSpace(line), ended: make(chan error, 1)}
	go c.watch(role)
	return c, nil
}

// watch also keeps the garbage collector from closing stdin, which would stop the child.
func (c *child) watch(role string) {
	err := c.cmd.Wait()
	if !c.stopped.Load() {
		exit(fmt.Errorf("the %s process ended early: %v", role, c.cmd.ProcessState))
	}
	c.ended <- err
}

// stop lets the child write its profile and end.
func (c *child) stop() error {
	c.stopped.Store(true)
	if err := c.stdin.Close(); err != nil {
		return err
	}
	return <-c.ended
}

// ready tells the parent where this child listens, and returns when the parent stops it.
func ready(address string) error {
	if _, err := fmt.Println(address); err != nil {
		return err
	}
	// A blocking read would keep a P from the other goroutines for up to 10 ms.
	if err := syscall.SetNonblock(syscall.Stdin, true); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, os.NewFile(uintptr(syscall.Stdin), "stdin"))
	return err
}
