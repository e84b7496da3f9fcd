package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/pflag"

	"github.com/ucxgo/ucxgo/cmd/ucxgo/internal/doctor"
	"github.com/ucxgo/ucxgo/ucp"
)

func defineDoctor(flags *pflag.FlagSet) action {
	var mock string
	defineMock(flags, &mock)
	timeout := flags.Duration("timeout", 2*time.Minute, "give up after this `time`")
	var spawned bool
	defineSpawned(flags, &spawned)
	return func(_ string, stdout, _ io.Writer) error {
		switch {
		case spawned:
			return doctor.Initiate(os.Stdin, stdout)
		case *timeout <= 0:
			return usageError{errors.New("--timeout must be positive")}
		}
		ctx, cancel := context.WithTimeout(context.Background(), *timeout)
		defer cancel()
		// On another goroutine, because a call into a driver may never return.
		findings, done := make(chan doctor.Finding), make(chan error, 1)
		go func() {
			done <- onMachine(mock, func(m machine) error {
				doctor.Examine(ctx, m.patient(), func(f doctor.Finding) { findings <- f })
				return nil
			})
		}()
		return printFindings(ctx, findings, done, stdout)
	}
}

func (m machine) patient() doctor.Patient {
	p := doctor.Patient{Devices: m.devices(), Options: m.options(ucp.Options{})}
	if m.host == nil {
		p.Peer = func(ctx context.Context) (*exec.Cmd, error) {
			self, err := os.Executable()
			return exec.CommandContext(ctx, self, "doctor", "--"+spawnedFlag), err
		}
	}
	return p
}

func printFindings(ctx context.Context, findings <-chan doctor.Finding, done <-chan error, stdout io.Writer) error {
	failures := 0
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case f := <-findings:
			if f.Verdict == doctor.Failed {
				failures++
			}
			if _, err := io.WriteString(stdout, f.String()); err != nil {
				return err
			}
		case err := <-done:
			switch {
			case err != nil:
				return err
			case failures > 0:
				return fmt.Errorf("%d of the checks failed", failures)
			case ctx.Err() == nil:
				_, err = io.WriteString(stdout, "This machine is healthy.\n")
				return err
			}
		}
	}
	return errors.New("the next check did not end within --timeout; raise that, or look for a stuck driver in the kernel's log")
}
