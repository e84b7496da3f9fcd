package gtest

import "github.com/ucxgo/ucxgo/uct"

// checkMeter fills the queues towards a peer that reads nothing, and lets them drain.
func checkMeter(f *fixture) {
	a, b := f.connect()
	if _, ok := a.ep.(uct.Metered); !ok {
		f.t.Skip("the endpoints are not metered")
	}
	sender, receiver := &meter{conn: a}, &meter{conn: b}
	drain := func() {
		f.until("Delivered to reach Accepted", f.both(), func() bool {
			receiver.read()
			m := sender.read()
			return b.hasAll() && m.Delivered == m.Accepted
		})
	}
	drain()
	accepted, received, messages := sender.read().Accepted, receiver.read().Received, len(a.sizes)

	a.send(16, uct.More)
	f.GreaterOrEqual(sender.read().Accepted, accepted+16, "Accepted must count what is held back")
	a.fill()
	size := uint64(16 + (len(a.sizes)-messages-1)*a.bulkSize())
	full := sender.read()
	f.GreaterOrEqual(full.Accepted, accepted+size, "Accepted must count what is queued")
	f.Less(full.Delivered, full.Accepted, "Delivered must not count what is queued")

	drain()
	b.receiveAll()
	f.GreaterOrEqual(receiver.read().Received, received+size, "Received must count every message")

	f.settle(f.both()...)
	idle := receiver.read().Received
	f.settle(f.b)
	f.Equal(idle, receiver.read().Received, "Received moved while the peer did nothing")
}

// meter checks each reading of an endpoint's counts against the one before.
type meter struct {
	conn *conn
	last uct.Meter
}

func (m *meter) read() uct.Meter {
	f := m.conn.f
	now := as[uct.Metered](f, m.conn.ep).Meter()
	f.rule(now.Accepted >= m.last.Accepted && now.Delivered >= m.last.Delivered && now.Received >= m.last.Received,
		"a count of Meter went down")
	f.rule(now.Delivered <= now.Accepted, "Delivered exceeds Accepted")
	m.last = now
	return now
}
