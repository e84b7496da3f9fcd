// Package doctor finds out why a transport does not work on a machine, and what
// to do about it.
package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

// Patient is a machine to examine.
type Patient struct {
	Devices verbs.Provider
	// Options hold the machine's transports and settings.
	Options ucp.Options
	// Peer returns a process that calls [Initiate]. If it is nil, as for a mock,
	// transfers stay within this process.
	Peer func(context.Context) (*exec.Cmd, error)
}

// Verdict is the outcome of a check. Only [Failed] makes a machine unhealthy.
type Verdict string

// The verdicts.
const (
	Passed Verdict = "ok"
	Noted  Verdict = "note"
	Failed Verdict = "FAIL"
)

// Finding is what a check says of one subject, such as a port.
type Finding struct {
	Verdict            Verdict
	Subject, Text, Fix string
}

var oneLine = strings.NewReplacer("\n  ", "; ", "\n", "; ")

// String returns one line, and a second for the fix.
func (f Finding) String() string {
	text := fmt.Sprintf("%-4s  %-18s %s\n", f.Verdict, f.Subject, oneLine.Replace(f.Text))
	if f.Fix != "" {
		text += fmt.Sprintf("%25sfix: %s\n", "", f.Fix)
	}
	return text
}

// exam is one call of Examine.
type exam struct {
	Patient
	report    func(Finding)
	inventory ucp.Inventory
	ports     []ib.Port
	warnings  []warning
}

// Examine reports each finding as it is made.
func Examine(ctx context.Context, p Patient, report func(Finding)) {
	e := &exam{Patient: p, report: report}
	e.checkJob()
	if !e.checkSettings() {
		return
	}
	sound := e.checkDevices()
	if len(e.inventory.Resources) == 0 && sound && (p.Peer != nil || len(e.ports) > 0) {
		e.fail("transports", "none is usable", "allow one in UCX_TLS and UCX_NET_DEVICES")
	}
	e.checkDropped()
	e.checkTransfers(ctx)
}

func leftOut(d uct.Dropped) bool { return cause.Of(d.Reason) == cause.LeftOut }

func (e *exam) pass(subject, text string)      { e.report(Finding{Passed, subject, text, ""}) }
func (e *exam) note(subject, text string)      { e.report(Finding{Noted, subject, text, ""}) }
func (e *exam) fail(subject, text, fix string) { e.report(Finding{Failed, subject, text, fix}) }

// options are the patient's with further settings, and no log.
func (p *Patient) options(settings ...config.Setting) ucp.Options {
	o := p.Options
	o.Logger = zap.NewNop()
	o.Config.Settings = slices.Concat(o.Config.Settings, settings)
	return o
}

// checkDropped covers the transports that need no RDMA device.
func (e *exam) checkDropped() {
	for _, d := range e.inventory.Dropped {
		switch kind := cause.Of(d.Reason); {
		case slices.Contains(rdmaNames(), d.Name), kind != "" && !kind.IsStep():
		case d.Device != "" && d.Name == "tcp": // most machines have an idle link
			e.note(d.Name+"/"+d.Device, d.Reason.Error())
		default:
			e.fail(d.Name, d.Reason.Error(), removeCause(d.Name))
		}
	}
}
