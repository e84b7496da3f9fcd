package peertest_test

import (
	"encoding/binary"
	"errors"
	"runtime"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/gtest"
	"github.com/ucxgo/ucxgo/ucp"
	"github.com/ucxgo/ucxgo/ucp/internal/wire"
	"github.com/ucxgo/ucxgo/ucs"
	"github.com/ucxgo/ucxgo/ucs/config"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/verbs"
	"github.com/ucxgo/ucxgo/uct/tcp"
)

// cPeer plays a worker of C UCX with one endpoint. It polls transports of its own,
// and says only what a test tells it to.
type cPeer struct {
	*peer
	workerID, id uint64
	serial       uint16
	errorMode    ucp.CErrorMode
	dialer       cInterface  // tcp or UD
	pairer       *cInterface // tcp or RC; nil with UD alone
	ownBytes     []byte      // of peer.memory
}

type cInterface struct {
	uct.Interface
	name string
}

// cDomain is the number of the peer's one memory domain in its address and keys.
const cDomain = 0

func (i *cInterface) entry(lanes ...wire.LaneAddress) wire.Entry {
	caps := wire.CapMessages | wire.CapDial
	if i.name == "rc_verbs" {
		caps = wire.CapMessages | wire.CapPut | wire.CapGet
	}
	return wire.Entry{
		Name: wire.NameChecksum(i.name), Domain: cDomain, Device: i.Address().Device, Interface: i.Address().Interface,
		Bandwidth: 1e9, Caps: caps, Endpoints: lanes,
	}
}

func (r *rig) newC() *cPeer {
	awake := make(chan struct{}, 1)
	c := &cPeer{
		peer:     r.newPeer(&caller{pending: make(chan func(), 1), wake: func() { signal(awake) }}),
		workerID: r.newID(), id: r.newID(), ownBytes: r.randomBytes(2 * largeSize),
	}
	c.c = c
	c.memory = ucp.CRegion{Length: uint64(len(c.ownBytes)), Access: readWrite, Address: 1 << 40, Key: new(wire.Key).EncodeC()}
	var interfaces []uct.Interface
	var closers []func() error
	for _, resource := range c.openResources() {
		opened, err := resource.Open(uct.Params{Wake: c.caller.wake, Accept: func(conn uct.Endpoint) uct.Handler {
			l := c.newLink()
			l.conn = conn
			return l
		}})
		require.NoError(r.t, err)
		interfaces, closers = append(interfaces, opened), append(closers, opened.Close)
		i := cInterface{opened, resource.Name}
		if r.tls == cOverMlx5.tls {
			i.name = "ud_mlx5"
		}
		if !resource.Caps.Paired {
			c.dialer = i
		}
		if _, pairs := opened.(uct.Pairer); pairs && resource.Name != "ud_verbs" {
			c.pairer = &i
		}
		if resource.Caps.HasRMA() {
			closers = append(closers, c.register(resource.Domain))
		}
		if resource.Domain != nil && len(interfaces) == 1 { // the others share it
			defer func() { closers = append(closers, resource.Domain.Close) }()
		}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		c.poll(interfaces, awake, stop)
	}()
	r.stops = append(r.stops, func() {
		close(stop)
		<-stopped
		for _, closeOne := range closers {
			assert.NoError(r.t, closeOne())
		}
	})
	return c
}

func (c *cPeer) openResources() []uct.Resource {
	transport, names := tcp.New(), []string{"tcp"}
	if c.rdma {
		transport, names = ucp.RDMATransport(cProvider{c.fabric.NewHost()}), []string{"ud_verbs"}
	}
	if c.tls == cOverRC.tls {
		names = append(names, "rc_verbs")
	}
	settings, err := config.Load(gtest.Env("UCX_TCP_NETDEVS=lo"), transport.Settings()...)
	require.NoError(c.t, err)
	resources, dropped := transport.Open(uct.Env{
		Config: settings, Log: zap.NewNop(), Clock: ucs.SystemClock{}, PeerTimeout: 10 * patience,
		Excluded: func(name, _ string) error {
			if !slices.Contains(names, name) {
				return errors.ErrUnsupported
			}
			return nil
		},
	})
	require.Len(c.t, resources, len(names), "dropped: %v", dropped)
	return resources
}

// register gives the peer's memory a key for RDMA.
func (c *cPeer) register(domain uct.Domain) (release func() error) {
	var pinner runtime.Pinner
	pinner.Pin(&c.ownBytes[0])
	registration, err := domain.Register(uct.Region{Data: c.ownBytes, Base: c.memory.Address, Access: readWrite})
	require.NoError(c.t, err)
	c.memory.Key = (&wire.Key{Domains: []wire.DomainKey{{Domain: cDomain, Key: registration.Key()}}}).EncodeC()
	return func() error {
		defer pinner.Unpin()
		return registration.Close(patience)
	}
}

func (c *cPeer) poll(interfaces []uct.Interface, awake, stop <-chan struct{}) {
	for !isClosed(stop) {
		c.caller.runPending()
		busy := false
		for _, i := range interfaces {
			busy = i.Progress() > 0 || !i.Arm() || busy
		}
		if busy {
			runtime.Gosched()
			continue
		}
		select {
		case <-awake:
		case <-stop:
		}
	}
}

// Our UD transport sets the top bit of the serial in its connection requests, and
// C does not. These wrappers clear it on the way to the device.
type (
	cProvider struct{ verbs.Provider }
	cDevice   struct{ verbs.Device }
	cQP       struct{ verbs.QP }
)

func (p cProvider) Open(name string, onEvent func(verbs.Event)) (verbs.Device, error) {
	device, err := p.Provider.Open(name, onEvent)
	return cDevice{device}, err
}

func (d cDevice) CreateQP(attr verbs.QPInit) (verbs.QP, error) {
	qp, err := d.Device.CreateQP(attr)
	if err != nil || attr.Type != verbs.UD {
		return qp, err
	}
	return cQP{qp}, nil
}

func (q cQP) PostSend(requests []verbs.SendRequest) (int, error) {
	const messageBit, controlBit, kindAt, kindRequest, serialTopAt = 1 << 24, 1 << 29, 8, 1, 23
	for _, r := range requests {
		packet := r.Local[0].Data
		if len(packet) > serialTopAt && binary.LittleEndian.Uint32(packet)&(messageBit|controlBit) == controlBit &&
			packet[kindAt] == kindRequest {
			packet[serialTopAt] &= 0x7f
		}
	}
	return q.QP.PostSend(requests)
}

// address is what ucp_worker_get_address would return.
func (c *cPeer) address() []byte {
	return (&wire.Address{Worker: c.workerID, Entries: c.entries()}).Append(nil, wire.Exported)
}

// entries lists the peer's interfaces, with the given lanes on RC.
func (c *cPeer) entries(lanes ...wire.LaneAddress) []wire.Entry {
	if c.tls == cOverRC.tls {
		return []wire.Entry{c.dialer.entry(), c.pairer.entry(lanes...)}
	}
	return []wire.Entry{c.dialer.entry()}
}

// workerAddress finds the interface of the worker under test that i can reach.
func (c *cPeer) workerAddress(i *cInterface) uct.Address {
	address, err := wire.ParseWorkerAddress(c.Worker.Address())
	require.NoError(c.t, err)
	n := slices.IndexFunc(address.Entries, func(e wire.Entry) bool { return e.Name == wire.NameChecksum(i.name) })
	require.GreaterOrEqual(c.t, n, 0, "the worker has no %s", i.name)
	return uct.Address{Device: address.Entries[n].Device, Interface: address.Entries[n].Interface}
}

// dial makes the next connection to the worker. Over tcp that is the one which the
// worker has dialed, if it has.
func (c *cPeer) dial() *link {
	dial := c.dialer.Interface.(uct.Dialer).Dial
	if numbered, ok := c.dialer.Interface.(uct.CDialer); ok {
		dial = numbered.DialC
	}
	to, fresh := c.workerAddress(&c.dialer), c.newLink()
	var err error
	c.call(func() { fresh.conn, err = dial(to, fresh) })
	require.NoError(c.t, err)
	links := slices.DeleteFunc(c.allLinks(), func(l *link) bool { return l == fresh })
	found := fresh
	c.call(func() {
		if i := slices.IndexFunc(links, func(l *link) bool { return l.conn == fresh.conn }); i >= 0 {
			found = links[i]
		}
	})
	return found
}

// cLane is a connection that is made by exchanging endpoint addresses.
type cLane struct {
	*link
	wire.LaneAddress
}

func (c *cPeer) newLane(number uint8) cLane {
	l := cLane{c.newLink(), wire.LaneAddress{Lane: number}}
	var err error
	c.call(func() {
		var conn uct.PairedEndpoint
		if conn, err = c.pairer.Interface.(uct.Pairer).NewEndpoint(l.link); err == nil {
			l.conn, l.Address = conn, conn.Address()
		}
	})
	require.NoError(c.t, err)
	return l
}

func (c *cPeer) connectLane(l cLane, theirs wire.LaneAddress) {
	to := c.workerAddress(c.pairer)
	var err error
	c.call(func() { err = l.conn.(uct.PairedEndpoint).Connect(to, theirs.Address) })
	require.NoError(c.t, err)
}

func addressesOf(lanes []cLane) (addresses []wire.LaneAddress) {
	for _, l := range lanes {
		addresses = append(addresses, l.LaneAddress)
	}
	return addresses
}

func lanesIn(m *wire.CWireup) (lanes []wire.LaneAddress) {
	for _, entry := range m.Address.Entries {
		lanes = append(lanes, entry.Endpoints...)
	}
	return lanes
}

func (c *cPeer) wireup(step wire.Step, entries ...wire.Entry) *wire.CWireup {
	return &wire.CWireup{
		Step: step, ErrorMode: uint8(c.errorMode), Serial: c.serial, From: c.id, To: c.epID,
		Address: wire.Address{Worker: c.workerID, Entries: entries},
	}
}

func (c *cPeer) sendWireup(step wire.Step, entries ...wire.Entry) {
	c.t.Helper()
	c.send(wire.IDWireup, c.wireup(step, entries...).Append(nil))
}

// expectWireup also returns the connection that the message came on.
func (c *cPeer) expectWireup(step wire.Step) (*wire.CWireup, *link) {
	c.t.Helper()
	received := c.expect(wire.IDWireup)
	m, err := wire.ParseCWireup(received.data)
	require.NoError(c.t, err)
	require.Equal(c.t, step, m.Step)
	if step != wire.Request {
		require.Equal(c.t, c.id, m.To)
	}
	return m, received.link
}
