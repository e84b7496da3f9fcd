package ibmock_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/contrib/ibmock"
	"github.com/ucxgo/ucxgo/internal/cpu/word"
	"github.com/ucxgo/ucxgo/internal/uctext/mlx5dv"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
)

func TestRingsTakeLibmlx5sEntry(t *testing.T) {
	// What libmlx5 wrote for a signalled write of 8 bytes from 0x1000 to 0xaabb00.
	const golden = "00000008 00010403 00000008 00000000 00000000 00aabb00 00000066 00000000 00000008 00000055 00000000 00001000"
	_, a, b := ringPair(t, ringSetup{})
	at := func(e *ringEnd, iova uint64) ([]byte, verbs.MR) {
		data := e.data[(iova-uint64(word.Address(e.data)))%uint64(os.Getpagesize()):][:8]
		return data, owned(t, must(e.device.Register(data, iova, allRights)))
	}
	from, local := at(a, 0x1000)
	to, remote := at(b, 0xaabb00)
	copy(from, "golden!!")
	entry := fromHex(golden)
	be.PutUint32(entry[24:], remote.RKey())
	be.PutUint32(entry[36:], local.LKey())
	a.write(entry)
	a.ring(padded(entry))
	a.expect("0000 08000104 0000 0000")
	require.Equal(t, "golden!!", string(to))

	a.produced = 1
	entry = fromHex(golden)
	entry[2] = 1
	a.submit(entry) // its own keys are nobody's here
	a.expect("0004 08000104 0001 00d0")
}

func TestRingsWrap(t *testing.T) {
	for _, size := range []int{0, -1} {
		f, a, b := ringPair(t, ringSetup{host: hostWith(func(d *ibmock.Device) { d.BlueFlame = size })})
		f.SetFaults(ibmock.Faults{Delay: time.Microsecond}) // so that the fabric's goroutine does some
		for i := range 50 {
			text := bytes.Repeat([]byte{byte(i)}, 150)
			entry := a.entry(0x08, b.remote(), append(fromHex("80000096"), text...))
			switch a.write(entry); {
			case size < 0:
				a.ring(entry[:8])
			case i%2 == 0:
				a.ring(entry)
			default:
				copy(a.rings.Doorbell.Memory[a.half:], entry)
				a.rings.Doorbell.Written(a.half, 64)
				a.rings.Doorbell.Written(a.half+64, 128)
				a.half ^= 256
			}
			a.expect("0000 08000104 %04x 0000", 3*i)
			require.Equal(t, text, b.data[:150])
		}
	}
}

func TestRingsSendAndReceive(t *testing.T) {
	for _, c := range []struct{ cqe, length, format, at int }{{64, 32, 4, 0}, {64, 33, 0, 0}, {128, 32, 4, 64}, {128, 64, 8, 0}, {128, 65, 0, 0}} {
		f, a, b := ringPair(t, ringSetup{host: hostWith(func(d *ibmock.Device) { d.CQESize = c.cqe })})
		f.SetFaults(ibmock.Faults{Delay: time.Microsecond})
		for i := range 20 {
			want := append([]byte("ab"), bytes.Repeat([]byte{byte(i + 1)}, c.length-2)...)
			copy(a.data, want[2:])
			silent := a.entry(0x00)
			silent[11] = 0
			a.write(silent)
			a.submit(a.entry(0x0a, fromHex("80000002 6162"), a.pointer(0, c.length-2)))
			clear(b.data[:100])
			b.offer(b.pointer(0, 100)) // late, and with no doorbell
			a.expect("0000 0a000104 %04x 0000", 2*i+1)
			got := b.expect("0000 00000104 %04x 002%x", i, c.format)
			require.EqualValues(t, c.length, be.Uint32(got[c.cqe-20:]))
			if c.format == 0 {
				got = b.data
			} else {
				require.Zero(t, b.data[0])
			}
			require.Equal(t, want, got[c.at:][:c.length])
		}
	}
}

func TestRingsFetch(t *testing.T) {
	for _, format := range []int{0, 4} {
		_, a, b := ringPair(t, ringSetup{response: 16 * format})
		binary.NativeEndian.PutUint64(b.data, 5)
		for i, c := range []struct {
			opcode byte
			args   string
			old    uint64
		}{{0x12, "0000000000000002 0000000000000000", 5}, {0x11, "0000000000000009 0000000000000007", 7}, {0x10, "", 9}} {
			a.submit(a.entry(c.opcode, b.remote(), fromHex("%s", c.args), a.pointer(0, 8)))
			cqe := a.expect("0000 %02x000104 %04x 000%x", c.opcode, i, format)
			require.EqualValues(t, 8, be.Uint32(cqe[44:]))
			switch inBuffer := binary.NativeEndian.Uint64(a.data); {
			case format == 0:
				require.Equal(t, c.old, inBuffer)
			case c.opcode == 0x10:
				require.Equal(t, [2]uint64{c.old, 0}, [2]uint64{binary.NativeEndian.Uint64(cqe), inBuffer})
			default:
				require.Equal(t, [2]uint64{c.old, 0}, [2]uint64{be.Uint64(cqe), inBuffer})
			}
		}
	}
}

func TestRingsDatagrams(t *testing.T) {
	for gid, flags := range map[int]byte{2: 0x10, 3: 0x1a, 5: 0x19} {
		_, a, b := ringPair(t, ringSetup{host: ibmock.RoCEHost(), ud: true, gid: gid})
		b.offer(b.pointer(0, 100))
		vector := a.vector()
		require.Equal(t, append(fromHex("%03x00000", gid), a.attr.Path.GID[:]...), vector[28:])
		a.submit(a.entry(0x0a, vector, fromHex("80000002 6869")))
		cqe := b.expect("0000 00000104 0000 0020")
		require.Equal(t, fromHex("%02x000104", flags), cqe[24:28])
		require.EqualValues(t, 42, be.Uint32(cqe[44:]))
		require.Equal(t, string(a.attr.Path.GID[12:])+"hi", string(b.data[36:42]))
	}
}

func TestRingsFollowTheSRQsList(t *testing.T) {
	_, a, b := ringPair(t, ringSetup{srq: true})
	require.Equal(t, [3]int{4, 0, 3}, [3]int{b.srq.Count, b.srq.Head, b.srq.Tail})
	order := []int{0, 1, 2, 3, 1, 0, 2, 1, 3}
	for i, index := range order[:8] {
		b.share(index, order[i+1], b.pointer(100*index, 100))
		a.data[0] = byte(i + 1)
		a.submit(a.entry(0x0a, a.pointer(0, 50)))
		a.next()
		b.expect("0000 00000104 %04x 0020", index)
		require.EqualValues(t, i+1, b.data[100*index])
	}
}

func TestRingsReportErrorsAndFlush(t *testing.T) {
	f, a, b := ringPair(t, ringSetup{})
	f.SetFaults(ibmock.Faults{Loss: 1})
	a.offer(a.pointer(0, 8))
	a.write(a.entry(0x08, b.remote()))
	silent := a.entry(0x0a)
	silent[11] = 0
	a.submit(silent)
	a.expect("8115 08000104 0000 00d0")
	a.expect("0005 0a000104 0001 00d0")
	a.expect("0005 00000104 0000 00e0")
	a.offer(a.pointer(0, 8))
	a.expect("0005 00000104 0001 00e0")
}

func TestRingsArm(t *testing.T) {
	_, a, _ := ringPair(t, ringSetup{})
	for i := range 6 {
		if i%2 == 0 {
			a.arm(i & 3)
			require.EqualValues(t, i, a.notified.Load())
		}
		a.submit(a.entry(0x00))
		if i%2 == 1 {
			require.EqualValues(t, i, a.notified.Load())
			a.arm(i & 3) // behind a completion
		}
		a.arm(i & 3) // one that crosses the event is ignored
		a.next()
		require.EqualValues(t, i+1, a.notified.Load())
	}
}

func TestRingsShareARegister(t *testing.T) {
	_, a, _ := ringPair(t, ringSetup{})
	var shares []bool
	for range 2 {
		rings := must(a.mlx5.QPRings(owned(t, must(a.queues.CreateQP(a.init)))))
		shares = append(shares, &rings.Doorbell.Memory[0] == &a.rings.Doorbell.Memory[0])
	}
	require.Equal(t, []bool{false, true}, shares)
}

func TestRingsAllocateNothing(t *testing.T) {
	_, a, b := ringPair(t, ringSetup{})
	entry, buffer := a.entry(0x0a, a.pointer(0, 100)), b.pointer(0, 100)
	require.Zero(t, testing.AllocsPerRun(1<<16+100, func() { // past the 16-bit counters' end
		b.offer(buffer)
		be.PutUint16(entry[1:], uint16(a.produced))
		a.submit(entry)
		a.next()
		b.next()
	}))
}

func TestRingsInADescription(t *testing.T) {
	for i, edit := range []func(*ibmock.Device){
		func(d *ibmock.Device) { d.CQESize, d.BlueFlame, d.Ports[0].AdaptiveSLs = 64, -1, []int{1, 15} },
		func(d *ibmock.Device) { d.BlueFlame, d.Ports[0].AdaptiveSLsErrno = 512, ibmock.Errno(syscall.EPERM) },
		func(d *ibmock.Device) { d.Rings = ibmock.RingsUnknownLayout },
		func(d *ibmock.Device) { d.Rings = ibmock.RingsUnavailable },
		func(d *ibmock.Device) { d.Driver = "rxe" },
	} {
		want := hostWith(edit)
		_, h, _ := twoHosts(t, must(ibmock.ParseHost(must(json.Marshal(want)))))
		facts := func(d ibmock.Device) string {
			return fmt.Sprint(d.Rings, d.CQESize, d.BlueFlame, d.Ports[0].AdaptiveSLs, d.Ports[0].AdaptiveSLsErrno)
		}
		require.Equal(t, facts(want.Devices[0]), facts(must(ibmock.Snapshot(h)).Devices[0]))
		device, _ := owned(t, must(h.Open("mlx5_0", nil))).(mlx5dv.Direct)
		_, err := device.OpenRings()
		require.Equal(t, i >= 3, err != nil)
	}
	for field, edit := range map[string]func(*ibmock.Device){
		"rings":           func(d *ibmock.Device) { d.Rings = "no" },
		"cqe_size":        func(d *ibmock.Device) { d.CQESize = 32 },
		"blueflame":       func(d *ibmock.Device) { d.BlueFlame = 100 },
		"adaptive_sls[0]": func(d *ibmock.Device) { d.Ports[0].AdaptiveSLs = []int{16} },
	} {
		_, err := json.Marshal(hostWith(edit))
		require.ErrorIs(t, err, ucs.ErrInvalid)
		require.ErrorContains(t, err, field)
	}
}

func TestRingsReturnSRQEntriesOutOfOrder(t *testing.T) {
	for link, refusal := range map[int]string{2: "", 0: "posted again before its completion"} {
		f, a, b := ringPair(t, ringSetup{srq: true, refusal: refusal})
		second := func(e *ringEnd) *ringEnd {
			other := &ringEnd{end: new(*e.end)}
			other.qp, other.attr.State = owned(t, must(e.queues.CreateQP(e.init))), verbs.StateReset
			other.rings = must(e.mlx5.QPRings(other.qp))
			return other
		}
		a2, b2 := second(a), second(b)
		join(a2.end, b2.end, nil)
		b.share(0, 1, b.pointer(0, 60000))
		b.share(1, link, b.pointer(60000, 8))
		b.received++ // the entry at link, which is for no bytes unless it is the first
		be.PutUint32(b.srq.Memory[2*b.srq.Stride+20:], 0x100)
		be.PutUint32(b.srq.Record, uint32(b.received))

		f.Pause()
		a.submit(a.entry(0x0a, a.pointer(0, 60000))) // more than one turn's packets
		a2.submit(a2.entry(0x0a))
		a2.submit(a2.entry(0x0a))
		f.Resume()
		b.expect("0000 00000105 0001 0020")
		if refusal == "" {
			b.expect("0000 00000105 0002 0020")
		} else {
			b.expect("0002 00000105 0000 00e0")
		}
		b.expect("0000 00000104 0000 0020")
	}
}

func TestRingSizes(t *testing.T) {
	d := ibmock.RoCEHost()
	d.LockedMemory = 1 << 20
	_, host, _ := twoHosts(t, d)
	device := must(host.Open("mlx5_0", nil))
	defer func() { require.NoError(t, device.Close()) }()
	rings := must(device.(mlx5dv.Direct).OpenRings())
	_, err := rings.CreateCQ(1<<15, nil)
	require.ErrorIs(t, err, syscall.ENOMEM)

	create := func(queues verbs.Queues, sends int) error {
		cq := must(queues.CreateCQ(16, nil))
		defer func() { require.NoError(t, cq.Close()) }()
		qp, err := queues.CreateQP(verbs.QPInit{Type: verbs.RC, SendCQ: cq, RecvCQ: cq, QPLimits: verbs.QPLimits{Sends: sends}})
		if err != nil {
			return err
		}
		return qp.Close()
	}
	require.ErrorIs(t, create(device, 1<<15), syscall.EINVAL)
	require.ErrorIs(t, create(rings, 1<<15), syscall.EINVAL)
	require.ErrorIs(t, create(rings, 1<<13), syscall.ENOMEM)
	for range 3 {
		require.NoError(t, create(rings, 1<<12), "half of the limit, which Close gives back")
	}
}
