package doctor

import (
	"slices"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/ucs/job"
	"github.com/ucxgo/ucxgo/uct"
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
	var warnings warningLog
	o := e.options(config.Firm("WARN_UNUSED_ENV_VARS", "y"))
	o.Logger = zap.New(zapcore.NewCore(
		zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "text"}), zapcore.Lock(zapcore.AddSync(&warnings)), zap.WarnLevel))
	o.AllowEmulation = true // or the setting that other programs heed would draw a warning
	transports := o.Transports
	if o.Transports = nil; transports == nil {
		transports = ucp.DefaultTransports()
	}
	for _, t := range transports {
		o.Transports = append(o.Transports, watched{t, e})
	}
	cfg, err := ucp.LoadConfig(o)
	if err == nil {
		e.inventory, err = ucp.Survey(o)
	}
	if err != nil {
		e.fail(subject, err.Error(), "correct it; `ucxgo info -f` gives each setting's syntax")
		return false
	}
	e.ports = ib.Ports(e.inventory.Resources, e.inventory.Dropped)
	for _, p := range e.ports {
		warnings = slices.DeleteFunc(warnings, func(w string) bool { return slices.Contains(p.Warnings, w) })
	}
	for _, d := range e.inventory.Dropped { // the port's check reports those
		warnings = slices.DeleteFunc(warnings, func(w string) bool { return w == d.Reason.Error() })
	}
	for _, warning := range warnings {
		e.fail(subject, warning, "correct or remove it")
	}
	if ignored := cfg.Ignored(); len(ignored) > 0 {
		e.note(subject, "no effect on ucxgo, and only of use to C UCX: "+strings.Join(ignored, ", "))
	} else if len(warnings) == 0 {
		e.pass(subject, "none is misspelt or without effect")
	}
	return true
}

// warningLog gets one Write for each entry.
type warningLog []string

func (l *warningLog) Write(p []byte) (int, error) {
	*l = append(*l, strings.TrimSpace(string(p)))
	return len(p), nil
}

// watched learns which devices the settings leave out.
type watched struct {
	uct.Transport
	exam *exam
}

func (w watched) Open(env uct.Env) ([]uct.Resource, []uct.Dropped) {
	for _, name := range w.Names() {
		w.exam.excluded[name] = env.Excluded
	}
	return w.Transport.Open(env)
}

// wanted reports whether the settings allow a transport on a device.
func (e *exam) wanted(name, device string) bool {
	excluded := e.excluded[name]
	return excluded != nil && excluded(name, device) == nil
}
