package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// runTimeout is longer than ucx-peer's own, which ends its processes.
const runTimeout = 90 * time.Second

// programs says where the measured programs are.
type programs struct {
	ucxgo, peer    string
	baseline       string // another build of ucxgo, or ""
	newUCX, oldUCX string // prefixes

	softnic, cost, cCost, load, written string

	versions []installation // set by find
}

// installation is one C UCX.
type installation struct{ version, perftest string }

// find checks that every program is there, and asks each UCX for its version.
func (p *programs) find() error {
	for _, path := range []string{p.ucxgo, p.peer} {
		if _, err := exec.LookPath(path); err != nil {
			return fmt.Errorf("%w; run make bench at the top of the repository, or give -ucxgo and -peer", err)
		}
	}
	if p.baseline != "" {
		_, err := exec.LookPath(p.baseline)
		return err
	}
	for _, ucx := range []struct{ prefix, name, advice string }{
		{p.newUCX, "1.22", "run scripts/ucx-peer --setup, or give its prefix with -ucx"},
		{p.oldUCX, "1.13.1", "run apt-get install ucx-utils on Debian 12, or give its prefix with -old-ucx"},
	} {
		perftest, err := exec.LookPath(filepath.Join(ucx.prefix, "bin/ucx_perftest"))
		var about string
		if err == nil {
			about, _, err = output(nil, filepath.Join(ucx.prefix, "bin/ucx_info"), "-v")
		}
		if err != nil {
			return fmt.Errorf("UCX %s is missing (%w); %s", ucx.name, err, ucx.advice)
		}
		version := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(about)
		p.versions = append(p.versions, installation{version, perftest})
	}
	return nil
}

// command prepares a program that sees env, and none of the caller's settings.
func command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "UCX_") || strings.HasPrefix(setting, "PEER_") || strings.HasPrefix(setting, "SOFTNIC_")
	}), env...)
	cmd.WaitDelay = time.Second
	return cmd
}

func output(env []string, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), runTimeout)
	defer cancel()
	var out, notes strings.Builder
	cmd := command(ctx, env, args...)
	cmd.Stdout, cmd.Stderr = &out, &notes
	if err := cmd.Run(); err != nil {
		return "", "", fmt.Errorf("%s: %w: %s", strings.Join(slices.Concat(env, args), " "), err, strings.TrimSpace(notes.String()))
	}
	return out.String(), notes.String(), nil
}

// ours runs ucxgo with its default settings, apart from those that choose a network.
func (p *programs) ours(r row) *player { return ucxgoPlayer("ucxgo", p.ucxgo, r) }

func ucxgoPlayer(name, path string, r row) *player {
	env := map[string][]string{
		"shm":      {"UCX_NET_DEVICES=lo"},
		"tcp":      {"UCX_NET_DEVICES=lo", "UCX_TLS=tcp"},
		"rc_verbs": {"UCX_NET_DEVICES=rxe0:1", "UCX_TLS=rc_verbs,ud_verbs"},
	}[r.transport]
	args := []string{path, "perftest", "--spawn", "-f", "-v", "-t", r.test, "-s", strconv.Itoa(r.size)}
	if r.cpus != unpinned {
		args = append(args, "-c", r.cpus)
	}
	if r.heap {
		args = append(args, "--memory", "heap")
	}
	if r.posted {
		args = append(args, "--post")
	}
	if r.threads > 0 {
		args = append(args, "-T", strconv.Itoa(r.threads))
	}
	return &player{name: name, run: func(n uint64) (reading, error) {
		n = max(1, n/uint64(max(1, r.threads)))
		warmup := n/10 + 64 // as in ucx-peer; enough to fill a window
		stdout, stderr, err := output(env, slices.Concat(args, []string{"-n", fmt.Sprint(n), "-w", fmt.Sprint(warmup)})...)
		if err != nil {
			return reading{}, err
		}
		return parseOurs(r, stdout, stderr)
	}}
}

func (p *programs) rivals(r row) (players []*player) {
	switch r.against {
	case otherBuild:
		return []*player{ucxgoPlayer("baseline", p.baseline, r)}
	case oneGoroutine:
		r.threads = 1
		single := p.ours(r)
		single.name = "-T 1"
		return []*player{single}
	case netConn:
		return []*player{{name: "net.Conn", run: func(n uint64) (reading, error) { return runConn(r, n) }}}
	case plainCopy:
		return []*player{{name: "copy", run: func(n uint64) (reading, error) { return runCopy(r.size, n) }}}
	default:
	}
	for _, ucx := range p.versions {
		players = append(players, p.ucx(r, ucx.version, "UCX_PERFTEST="+ucx.perftest))
	}
	if r.transport == "tcp" && r.test == "ucp_put_bw" && r.size >= 16*mib {
		return players[:1] // the client of 1.13.1 dies of SIGPIPE
	}
	// At these sizes UCX's best protocol depends on the distance between the cores.
	if r.transport == "shm" && r.test == "tag_bw" && r.size >= 32*kib && r.size <= 256*kib {
		ucx := p.versions[0]
		players = append(players, p.ucx(r, ucx.version+", cma", "UCX_PERFTEST="+ucx.perftest, "PEER_CMA=1"))
	}
	return players
}

func (p *programs) ucx(r row, name string, env ...string) *player {
	if r.transport != "rc_verbs" { // where registering a buffer gives it pages
		env = append(env, "PEER_PRELOAD="+p.written)
	}
	if r.cpus == oneCore {
		env = append(env, "PEER_CPUS=0 0", "PEER_WAIT=sleep")
	} else {
		env = append(env, "PEER_CPUS=1 0") // the client on core 0, as ours is
	}
	return &player{name: name, run: func(n uint64) (reading, error) {
		stdout, _, err := output(append(slices.Clip(env), fmt.Sprint("PEER_COUNT=", n)), p.peer, r.transport, r.test, strconv.Itoa(r.size))
		if err != nil {
			return reading{}, err
		}
		return parseTime(stdout)
	}}
}
