package doctor

import (
	"strings"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/uct/ib"
)

// checkJob leaves the sound facts in the options, so that no context warns again.
func (e *exam) checkJob() {
	var err error
	if e.Options.Job, err = job.Read(job.Options{Environ: e.Options.Config.Environ}); err != nil {
		e.fail("job", err.Error(), "correct or remove it")
	}
}

// checkSettings surveys the machine, and reports whether that was possible.
func (e *exam) checkSettings() bool {
	const subject = "settings"
	o := e.options(config.Firm("WARN_UNUSED_ENV_VARS", "y"))
	o.Logger = zap.New(warningLog{zapcore.NewNopCore(), new(sync.Mutex), &e.warnings})
	o.AllowEmulation = true // or the setting that other programs heed would draw a warning
	cfg, err := ucp.LoadConfig(o)
	if err == nil {
		e.inventory, err = ucp.Survey(o)
	}
	if err != nil {
		e.fail(subject, err.Error(), "correct it; `ucxgo info -f` gives each setting's syntax")
		return false
	}
	e.ports = ib.Ports(e.inventory.Resources, e.inventory.Dropped)
	sound := true
	for _, w := range e.warnings {
		switch kind := cause.Of(w.cause); {
		case kind.IsStep(): // the check of the port reports it
		case kind != "":
			sound = false
			e.note(subject, w.text)
		default:
			sound = false
			e.fail(subject, w.text, "correct or remove it")
		}
	}
	if ignored := cfg.Ignored(); len(ignored) > 0 {
		e.note(subject, "no effect on ucxgo, and only of use to C UCX: "+strings.Join(ignored, ", "))
	} else if sound {
		e.pass(subject, "none is misspelt or without effect")
	}
	return true
}

// warning is an entry of the library's log.
type warning struct {
	text  string
	cause error // may be nil
}

// warningLog is a logger's core that keeps the warnings.
type warningLog struct {
	zapcore.Core
	mu   *sync.Mutex
	kept *[]warning
}

func (warningLog) Enabled(level zapcore.Level) bool { return level >= zap.WarnLevel }

func (l warningLog) With([]zap.Field) zapcore.Core { return l }

func (l warningLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !l.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, l)
}

func (l warningLog) Write(entry zapcore.Entry, fields []zap.Field) error {
	text, err := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "text"}).EncodeEntry(entry, fields)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	*l.kept = append(*l.kept, warning{strings.TrimSpace(text.String()), cause.Logged(fields)})
	return nil
}
