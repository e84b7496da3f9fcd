package link

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/ucxgo/ucxgo/ucs"
)

const (
	// A link's rings are trimmed when it has carried at most lightTraffic bytes in a trimPeriod.
	// Faulting that much in again takes well under a thousandth of the time.
	trimPeriod   = time.Second
	lightTraffic = 256 << 10
	// trimSlack bytes are not worth a timer.
	trimSlack = 16 << 10
)

// trimmer gives back the memory of an interface's quiet links. Its timer runs only while a link
// has some to give. Sends and receives do not tell it of themselves: it looks at the positions
// of the polled links, which are the only ones that move.
type trimmer struct {
	ticking bool
	due     atomic.Bool // the timer has fired
	timer   ucs.Timer
	used    []*Link // wait for a quiet period
	quiet   []*Link // are being trimmed
}

// trimState is a link's part of the trimmer.
type trimState struct {
	listed bool // in used or quiet
	// The link's traffic when it was last trimmed, and when its period began.
	trimmedAt, periodAt uint64
}

// traffic counts the bytes that have passed in both directions.
func (l *Link) traffic() uint64 { return l.Rx.Position() + l.Tx.Position() }

// noteUse lists l if it has memory to give back.
func (i *Interface) noteUse(l *Link) {
	s := &l.trim
	if s.listed || l.ringSize <= trimSlack || l.traffic()-s.trimmedAt <= trimSlack && l.Tx.Trimmable() <= trimSlack {
		return
	}
	s.listed, s.periodAt = true, l.traffic()
	i.trimmer.used = append(i.trimmer.used, l)
	i.startTicking()
}

func (i *Interface) notePolled() {
	for _, l := range i.polled {
		i.noteUse(l)
	}
}

func (i *Interface) startTicking() {
	t := &i.trimmer
	switch {
	case t.ticking:
	case t.timer != nil:
		t.timer.Reset(trimPeriod)
	default:
		t.timer = i.Clock.AfterFunc(trimPeriod, func() {
			t.due.Store(true)
			i.announce()
		})
	}
	t.ticking = true
}

// trim follows takeNews. It makes one system call at most, so that no poll takes long.
func (i *Interface) trim() {
	t := &i.trimmer
	if t.due.Swap(false) {
		i.endPeriod()
	}
	if len(t.quiet) == 0 {
		return
	}
	l := t.quiet[len(t.quiet)-1]
	busyAgain := l.traffic()-l.trim.periodAt > lightTraffic
	if busyAgain || !l.Rx.Trim() && !l.Tx.Trim() {
		t.quiet = slices.Delete(t.quiet, len(t.quiet)-1, len(t.quiet))
		l.trim.listed = false
		if !busyAgain {
			l.trim.trimmedAt = l.traffic()
		}
		i.noteUse(l)
	}
	if len(t.quiet) > 0 {
		i.hasNews.Store(true)
	}
}

func (i *Interface) endPeriod() {
	t := &i.trimmer
	t.used = slices.DeleteFunc(t.used, func(l *Link) bool {
		light := l.traffic()-l.trim.periodAt <= lightTraffic
		l.trim.periodAt = l.traffic()
		if light {
			t.quiet = append(t.quiet, l)
		}
		return light
	})
	t.ticking = false
	i.notePolled()
	if len(t.used) > 0 {
		i.startTicking()
	}
}

// forget follows the end of a link.
func (t *trimmer) forget(l *Link) {
	if l.trim.listed {
		same := func(other *Link) bool { return other == l }
		t.used, t.quiet = slices.DeleteFunc(t.used, same), slices.DeleteFunc(t.quiet, same)
	}
	if t.ticking && len(t.used) == 0 {
		t.ticking = false
		t.timer.Stop()
	}
}
