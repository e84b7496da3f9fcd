package adapter

// ndrBandwidth is 400 Gb/s, of which one queue pair may not read all.
const ndrBandwidth = 50e9

// Paths returns how many queue pairs to one peer it takes to fill the port. The driver gives
// a bond's members to queue pairs in turn.
func (p *Port) Paths() int {
	if n := pathsKey.Get(p.Device.env.Config); !n.Auto {
		return n.Value
	}
	s := p.State()
	if s.Attr.Bandwidth >= ndrBandwidth {
		return max(s.GID.bondPorts, 2)
	}
	return max(s.GID.bondPorts, 1)
}
