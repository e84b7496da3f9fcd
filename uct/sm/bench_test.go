package sm_test

import (
	"strconv"
	"sync"
	"testing"
)

// side is one end of an shm connection, which spins on a goroutine of its own.
type side struct {
	node    *node
	conn    *conn
	payload []byte
}

func (s *side) send() {
	for s.conn.Send(1, s.payload[:8], s.payload, 0) != nil {
		s.node.Progress()
	}
}

func (s *side) await(count int) {
	for s.conn.received < count {
		s.node.Progress()
	}
}

func benchmarkSides(b *testing.B, first, second func(s *side, count int)) {
	b.Helper()
	for _, size := range []int{8, 4 << 10, 32 << 10} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			from, to := newNode(b, "shm"), newNode(b, "shm")
			near, far := from.connect(to)
			b.ReportAllocs()
			b.ResetTimer()
			var other sync.WaitGroup
			other.Go(func() { second(&side{to, far, make([]byte, size)}, b.N) })
			first(&side{from, near, make([]byte, size)}, b.N)
			other.Wait()
		})
	}
}

func BenchmarkRingRoundTrip(b *testing.B) {
	benchmarkSides(b, func(s *side, count int) {
		for i := range count {
			s.send()
			s.await(i + 1)
		}
	}, func(s *side, count int) {
		for i := range count {
			s.await(i + 1)
			s.send()
		}
	})
}

func BenchmarkRingStream(b *testing.B) {
	benchmarkSides(b, func(s *side, count int) {
		for range count {
			s.send()
		}
	}, (*side).await)
}

func BenchmarkEmptyProgress(b *testing.B) {
	for _, peers := range []int{1, 1000} {
		b.Run(strconv.Itoa(peers), func(b *testing.B) {
			n, other := newNode(b, "shm"), newNode(b, "shm")
			for range peers {
				other.connect(n)
			}
			for b.Loop() {
				n.Progress()
			}
		})
	}
}

func BenchmarkCMAPut(b *testing.B) {
	for _, size := range []int{8, regionSize} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			n := newNode(b, "cma")
			near, _ := n.connect(n)
			r, payload := n.mustImport(near, n.expose().remote), make([]byte, size)
			for b.Loop() {
				if err := r.put(payload); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
