package wire

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ucxgo/ucxgo/ucs"
)

func TestKeysOfC(t *testing.T) {
	require.Equal(t, make([]byte, 9), new(Key).EncodeC())

	// Domain 0 with the empty key that 1.13 gives tcp, and an adapter's in domain 2.
	packed := unhex(t, "0500000000000000"+"00"+"00"+"0801020304ffffffff"+"ff")
	k, err := ParseCKey(packed)
	require.NoError(t, err)
	require.Equal(t, []DomainKey{{0, []byte{}}, {2, unhex(t, "01020304ffffffff")}}, k.Domains)
	require.Equal(t, packed, k.EncodeC())
	for n := range len(packed) - 1 {
		_, err := ParseCKey(packed[:n])
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
}

func TestWireupOfC(t *testing.T) {
	b := unhex(t, "01"+"01"+"0300"+"0500000000000000"+"0000000000000000"+"20"+"0700000000000000"+"ff")
	m, err := ParseCWireup(b)
	require.NoError(t, err)
	require.Equal(t, &CWireup{Step: Request, ErrorMode: 1, Serial: 3, From: 5, Address: Address{Worker: 7}}, m)
	require.Equal(t, b, m.Append(nil))
	for n := range b {
		_, err := ParseCWireup(b[:n])
		require.ErrorIs(t, err, ucs.ErrInvalid)
	}
}

func TestAddressee(t *testing.T) {
	const id = 0x1122334455667788
	_, header, footer := (&Envelope{Active: true}).AppendActive(nil, []byte("data"), id)
	for _, c := range []struct {
		id      uint8
		message []byte
		name    Name
	}{
		{IDStream, AppendStream(nil, id), NamesEndpoint},
		{IDPut, Put{Endpoint: id}.Append(nil), NamesEndpoint},
		{IDGet, Get{Endpoint: id}.Append(nil), NamesEndpoint},
		{IDRTS, (&RTS{Endpoint: id}).Append(nil), NamesEndpoint},
		{IDActiveReply, append(header, footer...), NamesEndpoint},
		{IDRTR, (&RTR{Sender: id}).Append(nil), NamesRequest},
		{IDATS, RndvAck{Request: id}.Append(nil), NamesRequest},
		{IDGetReply, Part{Of: id}.Append(nil), NamesRequest},
	} {
		name, value := Addressee(c.id, c.message)
		require.Equal(t, c.name, name, c.id)
		require.Equal(t, uint64(id), value, c.id)
		_, value = Addressee(c.id, c.message[:7])
		require.Zero(t, value, c.id)
	}
	name, _ := Addressee(IDTag, AppendTag(nil, id))
	require.Equal(t, NamesNothing, name)
}
