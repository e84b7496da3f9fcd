// Package log builds the zap logger that UCX_LOG_LEVEL and UCX_LOG_FILE ask
// for. A program that has a logger of its own hands that to ucp instead.
//
// On the data path, guard a message with [zap.Logger.Check]: while its level
// is off, that builds no fields and allocates nothing.
package log

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sys/unix"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
)

// Settings returns the table that [New] reads. Give it to [config.Load].
func Settings() *config.Table { return settings }

var (
	settings = config.NewTable("", "Logging", nil)

	levelKey = config.Declare(settings, "LOG_LEVEL", "warn",
		config.Enum("FATAL", "ERROR", "WARN", "DIAG", "INFO", "DEBUG", "TRACE", "REQ", "DATA", "ASYNC", "FUNC", "POLL"),
		"The least severe messages to log. DIAG is the same as INFO, and every level\n"+
			"after DEBUG is the same as DEBUG.")
	fileKey = config.Declare(settings, "LOG_FILE", "", config.String(),
		"Where to log: stderr (also if empty), stdout, or a file to append to. In its name,\n"+
			"%p is the process id, %h the host, %e the executable, %u the user, %i the user\n"+
			"id, %c the first allowed CPU and %t the time.")
)

// New returns a logger, and a function that closes its file, if it has one.
// Closing twice is harmless. A nil cfg gives warnings on standard error.
func New(cfg *config.Config) (logger *zap.Logger, closeFile func() error, err error) {
	out, closeFile := os.Stderr, func() error { return nil }
	switch name := fileKey.Get(cfg); strings.ToLower(name) {
	case "", "stderr":
	case "stdout":
		out = os.Stdout
	default:
		// Appending lets several contexts and processes share a file.
		out, err = os.OpenFile(expand(strings.TrimPrefix(name, "file:")), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return nil, nil, fmt.Errorf("%w: %s=%q (from %s): %w", ucs.ErrInvalid, fileKey.Name(), name, fileKey.Source(cfg), err)
		}
		closeFile = sync.OnceValue(out.Close)
	}
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000000Z07:00")
	format.EncodeLevel = zapcore.CapitalLevelEncoder
	core := zapcore.NewCore(zapcore.NewConsoleEncoder(format), out, zapLevel(levelKey.Get(cfg)))
	return zap.New(core).Named(fmt.Sprintf("ucxgo[%s:%d]", hostname(), os.Getpid())), closeFile, nil
}

func zapLevel(name string) zapcore.Level {
	switch name {
	case "FATAL":
		return zap.FatalLevel
	case "ERROR":
		return zap.ErrorLevel
	case "WARN":
		return zap.WarnLevel
	case "DIAG", "INFO":
		return zap.InfoLevel
	}
	return zap.DebugLevel
}

// expand makes UCX's substitutions in a file name.
func expand(name string) string {
	exe, _ := os.Executable()
	return strings.NewReplacer(
		"%p", strconv.Itoa(os.Getpid()),
		"%h", hostname(),
		"%e", filepath.Base(exe),
		"%u", username(),
		"%i", strconv.Itoa(os.Geteuid()),
		"%c", fmt.Sprintf("%02d", firstCPU()),
		"%t", time.Now().Format("2006-01-02-15-04-05"),
	).Replace(name)
}

// hostname returns the host's name without its domain, as UCX does.
func hostname() string {
	name, _ := os.Hostname()
	name, _, _ = strings.Cut(name, ".")
	return name
}

func username() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
}

func firstCPU() int {
	var set unix.CPUSet
	cpu := 0
	if unix.SchedGetaffinity(0, &set) == nil && set.Count() > 0 {
		for !set.IsSet(cpu) {
			cpu++
		}
	}
	return cpu
}
