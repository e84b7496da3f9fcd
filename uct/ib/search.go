package ib

import (
	"cmp"
	"slices"
	"strconv"

	"go.uber.org/zap"

	"github.com/ucxgo/ucxgo/internal/cause"
	"github.com/ucxgo/ucxgo/uct"
	"github.com/ucxgo/ucxgo/uct/ib/internal/adapter"
)

// search is one call of Open.
type search struct {
	*transport
	env       uct.Env
	budget    *adapter.Budget
	resources []uct.Resource
	dropped   []uct.Dropped
}

func (s *search) openDevice(name string) {
	ports, _ := s.listPorts(name)
	if !slices.ContainsFunc(ports, func(n int) bool { return s.wanted(adapter.PortName(name, n)) }) {
		s.dropDevice(name, nil)
		return
	}
	d, err := adapter.OpenDevice(s.provider, name, s.env)
	if err != nil {
		s.dropDevice(name, s.whyUnopened(name, err))
		return
	}
	d.Budget = s.budget
	before := len(s.resources)
	for n := 1; n <= d.Attr.Ports; n++ {
		s.openPort(d, n)
	}
	if len(s.resources) == before {
		if err := d.Close(); err != nil {
			s.env.Log.Warn("closing an unused device", zap.Error(err))
		}
	}
}

// listPorts returns a device's port numbers without opening it. If sysfs does
// not tell, it returns all that an adapter may have.
func (s *search) listPorts(device string) (ports []int, known bool) {
	names, _ := s.provider.Sysfs().List(adapter.SysfsRoot + "/" + device + "/ports")
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			ports = append(ports, n)
		}
	}
	if known = len(ports) > 0; !known {
		for n := range 254 {
			ports = append(ports, n+1)
		}
	}
	return ports, known
}

func (s *search) wanted(port string) bool {
	return slices.ContainsFunc(s.protocols, func(p adapter.Protocol) bool { return s.env.Excluded(p.Name, port) == nil })
}

func (s *search) openPort(d *adapter.Device, number int) {
	if name := adapter.PortName(d.Name, number); !s.wanted(name) {
		s.dropAll(name, nil, nil)
		return
	}
	port := d.OpenPort(number)
	if err := cmp.Or(d.Quirks.Unusable, port.State().Err); err != nil {
		s.dropAll(port.Name, err, port)
		return
	}
	for i := range s.protocols {
		if err := s.add(port, &s.protocols[i]); err != nil {
			s.drop(s.protocols[i].Name, port.Name, err, port)
		}
	}
	if len(port.Views) > 0 {
		s.budget.Ports++
	}
	for _, warning := range port.Warnings() {
		s.env.Log.Warn(warning.Error(), cause.Field(warning))
	}
}

func (s *search) add(port *adapter.Port, p *adapter.Protocol) error {
	if err := s.env.Excluded(p.Name, port.Name); err != nil {
		return err
	}
	view, err := port.NewView(p)
	if err != nil {
		return err
	}
	caps, err := p.Caps(view)
	if err != nil {
		return err
	}
	caps.Adapter, caps.NUMANode = true, port.Device.NUMANode()
	if caps.Paired {
		caps.Paths = port.Paths()
	}
	port.Views = append(port.Views, view)
	s.resources = append(s.resources, uct.Resource{
		Name: p.Name, Device: port.Name, Caps: caps, Domain: port.Device,
		Open: func(params uct.Params) (uct.Interface, error) { return p.Open(view, params) },
	})
	return nil
}

// dropDevice is dropAll for each port of a device that is not open.
func (s *search) dropDevice(name string, err error) {
	ports, known := s.listPorts(name)
	if !known {
		ports = ports[:1]
	}
	for _, n := range ports {
		s.dropAll(adapter.PortName(name, n), err, nil)
	}
}

// dropAll drops every protocol on a port, for err unless the user excluded it.
func (s *search) dropAll(device string, err error, port *adapter.Port) {
	for _, p := range s.protocols {
		if excluded := s.env.Excluded(p.Name, device); excluded != nil {
			s.drop(p.Name, device, excluded, port)
		} else {
			s.drop(p.Name, device, err, port)
		}
	}
}

func (s *search) drop(name, device string, err error, port *adapter.Port) {
	s.env.Log.Debug("dropped", zap.String("transport", name), zap.String("device", device), zap.Error(err))
	if device != "" {
		err = &portError{err, port}
	}
	s.dropped = append(s.dropped, uct.Dropped{Name: name, Device: device, Reason: err})
}

// portError is why a protocol does not run on a port, with the port if it was read.
type portError struct {
	error
	port *adapter.Port
}

func (e *portError) Unwrap() error { return e.error }
