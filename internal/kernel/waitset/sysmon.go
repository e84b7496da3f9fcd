package waitset

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Wake-ups that are less than frequent apart are covered by an alarm, which lasts alarmTime.
	frequent  = 10 * time.Millisecond
	alarmTime = 50 * time.Millisecond
)

// sysmon keeps Go's monitor thread, which preempts goroutines, from sleeping through a wake-up.
//
// In an idle process that thread sleeps until the next timer, or until a system call that
// the scheduler sees. Waking it takes more CPU than all else that a message costs, so our calls
// that cannot block bypass the scheduler. A program that then began to compute would never be
// preempted. So a wake-up makes one ordinary call, unless a timer is due soon anyway.
type sysmon struct {
	alarm        *time.Timer
	last, ringAt time.Time
}

func (m *sysmon) noteWakeUp() {
	now, last := time.Now(), m.last
	m.last = now
	if now.Before(m.ringAt) {
		return
	}
	if now.Sub(last) < frequent {
		m.ringAt = now.Add(alarmTime)
		if m.alarm == nil {
			m.alarm = time.AfterFunc(alarmTime, func() {})
		} else {
			m.alarm.Reset(alarmTime)
		}
	}
	_, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0)
}

func (m *sysmon) stop() {
	if m.alarm != nil {
		m.alarm.Stop()
	}
}
