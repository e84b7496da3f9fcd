package faults_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/unixsock"

	"github.com/ucxgo/ucxgo/gtest"
)

func TestTransportPassesSoundOnes(t *testing.T) {
	t.Run("spoiled by nothing", func(t *testing.T) { gtest.Transport(t, gtest.SameHost(spoiled{unixsock.New(), ""})) })
	t.Run("dialed", func(t *testing.T) { gtest.Transport(t, gtest.SameHost(&queues{})) })
	t.Run("loopback", func(t *testing.T) { gtest.Transport(t, gtest.Loopback(&queues{})) })
	t.Run("paired", func(t *testing.T) { gtest.Transport(t, gtest.SameHost(&queues{paired: true})) })
}

// The suite is meant to fail here, so it runs in a child process.
func TestTransportCatchesFaults(t *testing.T) {
	const variable = "GTEST_FAULT"
	if fault := os.Getenv(variable); fault != "" {
		side, timeout := gtest.Side{Transport: &queues{fault: fault}}, 400*time.Millisecond
		if fault, ok := strings.CutPrefix(fault, "unix-"); ok {
			side.Transport, timeout = spoiled{unixsock.New(), fault}, 0 // none of these shows by a timeout
		}
		gtest.Transport(t, func(*testing.T) gtest.Pair { return gtest.Pair{A: side, B: side, Timeout: timeout} })
		return
	}
	for _, c := range []struct{ fault, check, complaint string }{
		{"unix-reorders", "Messages", "out of order"},
		{"unix-flushes-early", "FlushThenClose", "messages sent and received"},
		{"unix-claims-rma", "Claims", "Caps promises a uct.Importer"},
		{"unix-claims-zero-copy", "Claims", "Caps promises a uct.ZeroCopySender"},
		{"unix-lacks-domain", "Put", "need a Domain"},
		{"claims-dialer", "Claims", "Caps promises a uct.Dialer"},
		{"claims-xor", "Atomics", "the target of atomic operation 3"},
		{"leaks-goroutine", "Claims", "unexpected goroutines"},
		{"ignores-exclusion", "Excluded", "must leave out"},
		{"takes-any-device", "Addresses", "took the truncated address"},
		{"keeps-payload", "Messages", "wrong bytes: message"},
		{"delivers-in-send", "Messages", "Receive was called outside Progress"},
		{"never-busy", "BackPressure", "never gave ErrBusy"},
		{"calls-after-close", "CloseSilences", "Receive was called after Close"},
		{"closes-silently", "PeerClose", "waiting for Failed"},
		{"closes-silently", "RefusedAccept", "waiting for Failed"},
		{"never-wakes", "WakeOnAccept", "Wake for a new connection"},
		{"never-wakes", "WakeOnMessage", "Wake for a message"},
		{"never-wakes", "WakeRace", "a Wake was lost"},
		{"arms-with-work", "WakeOnMessage", "Wake for a message"},
		{"arms-with-work", "WakeOnCompletion", "Wake for Put"},
		{"no-wake-after-busy", "WakeAfterBusy", "Wake for room to send"},
		{"open-gate", "Gated", "imported before Admit"},
		{"maps-a-copy", "Mapping", "after the owner wrote"},
		{"keeps-guard", "Revocation", "guard of a closed region"},
		{"ignores-revocation", "Revocation", "Put on a closed region"},
		{"completes-early", "Put", "the target of a completed put"},
		{"completes-early", "Get", "the buffer of a completed get"},
		{"completes-early", "Atomics", "the old value"},
		{"overruns", "Put", "the target of a completed put"},
		{"hides-faults", "BadBuffer", "Put of 1 bytes"},
		{"hides-faults", "BadRegion", "Put on read-only memory"},
		{"needs-target", "Get", "only the initiator making progress"},
	} {
		t.Run(c.fault+"/"+c.check, func(t *testing.T) {
			t.Parallel()
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.timeout=1m", "-test.run=^TestTransportCatchesFaults$/^"+c.check+"$")
			child.Env = append(os.Environ(), variable+"="+c.fault)
			out, err := child.CombinedOutput()
			require.Error(t, err, "the suite passed:\n%s", out)
			require.Contains(t, string(out), c.complaint)
		})
	}
}
