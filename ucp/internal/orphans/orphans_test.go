package orphans_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp/internal/orphans"
)

const exact = ^uint64(0)

func newLedger() (*orphans.Ledger, *gtest.Clock) {
	clock := gtest.NewClock()
	return orphans.NewLedger(clock, 1000, 8*time.Second), clock
}

func leave(l *orphans.Ledger, kind orphans.Kind, weight int) orphans.Group {
	g := orphans.Group{Sender: l.NewSender(10), Kind: kind}
	l.Add(g, weight)
	return g
}

func TestTheHeaviestUnwantedGroupGoesAfterAWhile(t *testing.T) {
	l, clock := newLedger()
	stray := orphans.Kind{Active: true, Tag: 99}
	leave(l, orphans.Kind{Active: true, Tag: 1}, 100)
	heavy := leave(l, stray, 900)
	require.Equal(t, 20, l.Excess())
	require.Empty(t, l.ChooseDiscards())

	clock.Advance(l.Patience())
	require.Equal(t, map[orphans.Group]bool{heavy: true}, l.ChooseDiscards())
	l.Remove(heavy, 900)
	require.Equal(t, -890, l.Excess())

	again := leave(l, stray, 900)
	require.Equal(t, map[orphans.Group]bool{again: true}, l.ChooseDiscards(), "its kind is known to be unwanted")
}

func TestWhatTheProgramIsReceivingStays(t *testing.T) {
	for name, receive := range map[string]func(l *orphans.Ledger, older orphans.Group){
		"the same tag":    func(l *orphans.Ledger, _ orphans.Group) { l.Taken(orphans.Group{Kind: orphans.Kind{Tag: 0x21}}, exact) },
		"a mask":          func(l *orphans.Ledger, _ orphans.Group) { l.Taken(orphans.Group{Kind: orphans.Kind{Tag: 0x2f}}, 0xf0) },
		"an older sender": func(l *orphans.Ledger, older orphans.Group) { l.Taken(older, exact) },
	} {
		t.Run(name, func(t *testing.T) {
			l, clock := newLedger()
			older := leave(l, orphans.Kind{Tag: 0x11}, 10)
			leave(l, orphans.Kind{Tag: 0x21}, 2000)
			for range 5 {
				receive(l, older)
				clock.Advance(3 * time.Second)
				require.Empty(t, l.ChooseDiscards())
			}
			clock.Advance(time.Second)
			require.Len(t, l.ChooseDiscards(), 1)
		})
	}
}

func TestNothingGoesInVain(t *testing.T) {
	l, clock := newLedger()
	leave(l, orphans.Kind{Active: true, Tag: 99}, 500)
	wanted := leave(l, orphans.Kind{Active: true, Tag: 1}, 2000)
	clock.Advance(time.Minute)
	l.Taken(wanted, exact)
	require.Empty(t, l.ChooseDiscards())
}
