package ud_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

// Packets are written as: destination and flags, PSN, ack, body. The offsets in
// control bodies are those that libuct_ib 1.22 uses on amd64.

func scripted(tb testing.TB, settings ...string) (*raw, *node) {
	tb.Helper()
	r := newRig(tb, ibmock.RoCEHost(), settings...)
	return r.newRaw(r.a, r.b), r.b
}

func TestDialing(t *testing.T) {
	w, n := scripted(t)
	c := n.dial(w.address())
	packets := w.drain()
	w.Len(packets, 1)
	w.id = packets[0][15:18]
	serial := packets[0][20:24]
	w.NotZero(serial[3]&0x80, "conn_sn must be none of C's")
	body := fmt.Sprintf("0100 0000  01 000000 %x ID 0000 %x 00 000000 NAME %x", n.address.Interface, serial, n.address.Device)
	w.same([]string{"ffffff20" + body}, packets)
	w.ErrorIs(c.ep.Send(1, nil, nil, 0), uct.ErrBusy)

	w.pass(15 * time.Millisecond)
	w.expect("ffffff22" + body)

	w.exchange("ID09 0200 0100 aa") // ahead of the reply
	w.exchange("ID22 0100 0100  02 000000 01020300 000000000000000000000000 NAME", "01020300 0200 0100")
	w.exchange("ID22 0100 0100  02 000000 01020300 000000000000000000000000 NAME", "01020300 0200 0100")
	w.exchange("ID22 0100 0100  02 000000 09090900 000000000000000000000000 NAME") // from another endpoint
	w.NoError(c.ep.Send(31, []byte{0xab}, []byte{0xcd}, 0))
	w.expect("010203fb 0200 0100 abcd") // the loss has shrunk the window, so it asks for an ack
	w.Empty(c.inbox)
}

func TestAcks(t *testing.T) {
	w, n := scripted(t)
	c := w.connect()
	w.exchange("ID09 0200 0100 aa")
	w.exchange("ID11 0300 0100 bb")
	w.pass(5 * time.Millisecond)
	w.expect("01020300 0200 0300") // delayed, and for both

	w.exchange("ID0b 0400 0100 cc", "01020300 0200 0400") // asked for
	w.exchange("ID09 0300 0100 bb", "01020300 0200 0400") // a duplicate
	w.exchange("ID09 0600 0100 ee", "01020308 0200 0400") // a gap
	w.exchange("ID09 0700 0100 ff")                       // the same gap
	w.exchange("ID09 0500 0100 dd")
	w.NoError(c.ep.Send(0, nil, nil, 0))
	w.expect("01020301 0200 0500") // riding on a message
	w.exchange("ID00 0600 0200")
	w.pass(time.Second)
	w.expect()
	w.Equal([]string{"1 \xaa", "2 \xbb", "1 \xcc", "1 \xdd"}, c.inbox)
	w.EqualValues(2, n.count("rx_out_of_order"))
	w.EqualValues(1, n.count("rx_duplicates"))
}

func TestNackAndFlush(t *testing.T) {
	w, n := scripted(t)
	c := w.connect()
	for b := range byte(3) {
		w.NoError(c.ep.Send(0, nil, []byte{b}, 0))
	}
	w.expect("01020301 0200 0100 00", "01020301 0300 0100 01", "01020301 0400 0100 02")
	done, err := c.ep.Flush(c)
	w.NoError(err)
	w.False(done)
	w.expect("01020302 0500 0100")

	w.exchange("ID08 0200 0200", "01020301 0300 0100 01", "01020303 0400 0100 02")
	w.exchange("ID08 0200 0200") // the same gap
	w.exchange("ID00 0200 0500") // an ack of what was never sent
	w.exchange("ID00 0200 0300")
	w.Zero(c.flushed)
	w.exchange("ID00 0200 0400")
	w.Equal(1, c.flushed)
	w.EqualValues(2, n.count("tx_resends"))
}

func TestResendsBackOff(t *testing.T) {
	w, _ := scripted(t, "UCX_UD_TIMER_TICK=20ms", "UCX_UD_VERBS_TIMER_BACKOFF=3")
	c := w.connect()
	w.pass(time.Second)
	w.NoError(c.ep.Send(0, nil, nil, 0))
	w.NoError(c.ep.Send(0, nil, nil, 0))
	w.Len(w.drain(), 2)
	var times []int
	for ms := 10; ms <= 1000; ms += 10 {
		w.pass(10 * time.Millisecond)
		if packets := w.drain(); packets != nil {
			w.same([]string{"01020303 0200 0100"}, packets) // the window has shrunk to one
			times = append(times, ms)
		}
	}
	w.Equal([]int{30, 90, 270, 590, 910}, times)
	w.exchange("ID00 0200 0200", "01020303 0300 0100")
}

func TestWindowGrowsAndShrinks(t *testing.T) {
	w, _ := scripted(t, "UCX_UD_MAX_WINDOW=41")
	c := w.connect()
	acked := 1
	round := func(flags int) int {
		sent := c.fill()
		w.drain()
		w.send(w.to.address.Device, w.bytes(fmt.Sprintf("ID%02x 0200 %02x00", flags, acked)))
		acked += sent
		w.exchange(fmt.Sprintf("ID00 0200 %02x00", acked))
		return sent
	}
	w.Equal([]int{17, 34, 40, 40, 21}, []int{round(0), round(0), round(0), round(8), round(0)})
}

func TestRepeatedRequests(t *testing.T) {
	w, n := scripted(t)
	w.knock()
	w.exchange(request, reply)
	w.Empty(n.accepted, "the dialer has not confirmed")
	w.exchange("ID09 0200 0100 aa")
	c := n.takeAccepted()

	w.exchange(request)
	w.exchange("ffffff20 0100 0000  01 000000 QPN 090909 0000 07000000 00 000000 NAME DEV") // another endpoint, same key
	w.exchange("ID0b 0300 0100 bb", "01020300 0200 0300")
	w.Len(c.inbox, 2)

	w.NoError(c.ep.Close())
	old := w.id
	w.knock()
	w.NotEqual(old, w.id)
	w.pass(peerTimeout + time.Second)
	w.Empty(n.accepted)
	w.Zero(w.clock.running())
}

func TestClosedEndpoint(t *testing.T) {
	w, n := scripted(t)
	c := w.connect()
	w.exchange("ID09 0200 0100 aa")
	w.NoError(c.ep.Close())
	w.expect("01020300 0200 0200")
	w.exchange("ID0b 0200 0100 aa", "01020300 0200 0200") // as if that ack was lost
	w.exchange("ID0b 0300 0100 bb")
	w.ErrorIs(c.ep.Send(0, nil, nil, 0), ucs.ErrClosed)

	stale := w.bytes("ID0b 0200 0100 aa")
	for range 300 {
		successor := w.connect()
		w.send(n.address.Device, stale)
		w.Empty(successor.inbox)
		w.NoError(successor.ep.Close())
	}
	w.Empty(w.send(n.address.Device, stale), "ended endpoints are not kept for ever")
	w.Len(c.inbox, 1)
}

func TestWrongSource(t *testing.T) {
	w, n := scripted(t)
	c := w.connect()
	message := w.bytes("ID0b 0200 0100 aa")
	otherQP := w.newRaw(w.a, n)
	w.Empty(otherQP.send(n.address.Device, message))

	otherHost := w.newRaw(w.addNode(), n)
	w.Equal(w.qp.Number(), otherHost.qp.Number())
	w.Empty(otherHost.send(n.address.Device, message))
	qpn := hex.EncodeToString(otherHost.address().Interface)
	otherHost.exchange(fmt.Sprintf("ffffff20 0100 0000  01 000000 %s 010203 0000 08000000 00 000000 NAME %x", qpn, w.address().Device))
	w.Empty(otherQP.send(n.address.Device, w.bytes(request)))
	w.expect()
	w.Empty(c.inbox)
	w.EqualValues(2, n.count("rx_stale"))
	w.EqualValues(2, n.count("rx_refused"))
}

var malformed = []string{
	"", "ID09 0200 01", // no header
	"ID10 0200 0100 0010000000000000 aa", // a put
	"ID00 0200 0100 aa",                  // an ack with a body
	"ID20 0100 0100 02",                  // a short reply
	"ID20 0100 0100  03 000000 01020300 000000000000000000000000 NAME",
	"ID20 0200 0100  02 000000 01020300 000000000000000000000000 NAME",
	"ID20 0100 0100  02 000000 ffffff00 000000000000000000000000 NAME",
	"ID20 0100 0000  01 000000 QPN 010203 0000 08000000 00 000000 NAME DEV",
	"ffffff20 0100 0000  01 000000 QPN 010203 0000 08000000 00 000000 NAME DEV DEV",
	"ffffff09 0100 0000 aa", "ffffff00 0100 0000",
}

func TestMalformed(t *testing.T) {
	w, n := scripted(t)
	c := w.connect()
	for _, packet := range malformed {
		w.exchange(packet)
	}
	w.EqualValues(len(malformed), n.count("rx_malformed"))
	whole := w.bytes(request)
	whole[20]++ // a new conn_sn
	for size := range whole {
		w.Empty(w.send(n.address.Device, whole[:size]), "a request cut to %d bytes", size)
	}
	w.exchange("ID0b 0200 0100 aa", "01020300 0200 0200")
	w.Len(c.inbox, 1)
}

func TestCsKeepaliveTakesAPSN(t *testing.T) {
	w, _ := scripted(t)
	c := w.connect()
	for range 2 {
		w.exchange("ID12 0200 0100 0000000000000000", "01020300 0200 0200")
	}
	w.Empty(c.inbox)
	w.exchange("ID0b 0300 0100 aa", "01020300 0200 0300")
	w.Len(c.inbox, 1)
}

func TestUnconfirmedRequestsAreBounded(t *testing.T) {
	w, n := scripted(t)
	packet, answered := w.bytes(request), 0
	for serial := range 4100 {
		packet[21], packet[22] = byte(serial), byte(serial>>8)
		answered += len(w.send(n.address.Device, packet))
	}
	w.Equal(4096, answered)
	w.EqualValues(4, n.count("rx_refused"))
	for range 10 {
		w.clock.Advance(peerTimeout)
		w.drain()
	}
	w.connect()
}

// FuzzPackets sends a live endpoint packets, each behind a byte that gives its
// length and, in its top bit, has the endpoint's id put in.
func FuzzPackets(f *testing.F) {
	w, _ := scripted(f)
	w.connect()
	for _, text := range append([]string{request, reply, "ID0b 0200 0200 aa", "ID08 0900 0200"}, malformed...) {
		packet := w.bytes(text)
		f.Add(slices.Concat([]byte{byte(len(packet))}, packet, []byte{0x80 | byte(len(packet))}, packet))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		w, n := scripted(t)
		bystander, _ := w.connectNodes(w.a, n)
		c := w.connect()
		c.fill()
		for len(script) > 0 {
			size := min(int(script[0]&0x7f), len(script)-1)
			packet := slices.Clone(script[1 : 1+size])
			if script[0]&0x80 != 0 {
				copy(packet, w.id)
			}
			w.send(n.address.Device, packet)
			w.pass(5 * time.Millisecond)
			script = script[1+size:]
		}
		w.roundTrip(bystander)
	})
}
