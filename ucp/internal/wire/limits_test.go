package wire

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/uct"
)

func TestTheLargestHandlesFit(t *testing.T) {
	address, key := WorkerAddress{}, Key{Length: 1}
	for i := range MaxEntries - 1 {
		device := bytes.Repeat([]byte{byte(i)}, uct.MaxDeviceAddress)
		address.Entries = append(address.Entries, Entry{
			Device: device, SecondDevice: device, LinkLocalDevice: device, Interface: make([]byte, uct.MaxInterfaceAddress),
		})
	}
	for d := uint8(FirstDomain); d < MaxDomains; d++ {
		key.Domains = append(key.Domains, DomainKey{d, make([]byte, 255)})
	}
	_, err := ParseCopy(address.Encode(), ParseWorkerAddress)
	require.NoError(t, err)
	_, err = ParseCopy(key.Encode(), ParseKey)
	require.NoError(t, err)
}

func TestAFrameTakesOnlyWhatCame(t *testing.T) {
	f, err := ReadFrame(bytes.NewReader(appendWords(nil, MaxNativeFrame, 0, 0)), MaxNativeFrame)
	require.ErrorIs(t, err, io.EOF)
	require.Less(t, cap(f.Data), MaxNativeFrame/8)
	_, err = ReadFrame(bytes.NewReader(appendWords(nil, MaxNativeFrame+1, 0)), MaxNativeFrame)
	require.ErrorIs(t, err, ucs.ErrInvalid)
}

func FuzzListener(f *testing.F) {
	lane := &Entry{
		Name: NameChecksum("tcp"), Interface: make([]byte, tcpInterface),
		Endpoints: []LaneAddress{{Address: make([]byte, tcpEndpoint)}},
	}
	for _, g := range []Greeting{{}, {Endpoint: 1, Lane: lane}, {Compact: true, PeerErrors: true, Lane: lane}} {
		f.Add(g.Append(nil))
		f.Add(Frame{Data: AppendTrailer(g.Append(nil), []byte("nonce"))}.Append(nil))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		r := bytes.NewReader(b)
		if frame, err := ReadFrame(r, MaxFrame); err == nil {
			require.LessOrEqual(t, len(frame.Data), MaxFrame)
			require.Len(t, b, frameHeader+len(frame.Data)+r.Len())
			b = frame.Data
		}
		if part, ok := ParseTrailer(b); ok {
			require.True(t, bytes.HasSuffix(b[:len(b)-len(AppendTrailer(nil, nil))], part))
		}
		if g, err := ParseGreeting(b); err == nil && g.Lane != nil {
			require.Len(t, g.Lane.Interface, tcpInterface)
			require.Len(t, g.Lane.Endpoints[0].Address, tcpEndpoint)
		}
	})
}

// FuzzMessagesOfC also has the messages that FuzzParsers leaves out.
func FuzzMessagesOfC(f *testing.F) {
	for _, seed := range [][]byte{
		sampleKey().EncodeC(), (&CWireup{Step: Request, Address: sampleWireup().Address}).Append(nil),
		Get{Length: 1}.Append(nil), RndvAck{Status: StatusCanceled}.Append(nil), AtomicReply{Size: 4}.Append(nil),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if k, err := ParseCKey(b); err == nil {
			again, err := ParseCKey(k.EncodeC())
			require.NoError(t, err)
			require.Equal(t, k, again)
		}
		if m, err := ParseCWireup(b); err == nil {
			require.LessOrEqual(t, len(m.Address.Entries), MaxEntries)
		}
		for id := range uint8(IDControl) {
			_, addressee := Addressee(id, b)
			require.True(t, addressee == 0 || bytes.Contains(b, appendWords(nil, addressee)))
		}
		if m, data, ok := ParsePut(b); ok {
			require.Len(t, append(m.Append(nil), data...), len(b))
		}
		if m, ok := ParseGet(b); ok {
			require.Equal(t, b[:32], m.Append(nil)[:32])
		}
		if m, ok := ParseRndvAck(b); ok {
			require.Equal(t, b[:9], m.Append(nil)[:9])
		}
		if m, ok := ParseAtomicReply(b); ok {
			require.Equal(t, b, m.Append(nil))
		}
		if m, ok := ParseCompletion(b); ok {
			require.Equal(t, b[:8], m.Append(nil))
		}
	})
}
