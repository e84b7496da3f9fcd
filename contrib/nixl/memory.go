package nixl

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/ucxgo/ucxgo/ucp"
)

// Memory is a region of an agent's host memory.
type Memory struct {
	agent     *Agent
	memory    *ucp.Memory
	desc      Desc
	key, cKey []byte
}

// Register is [ucp.Context.Register]. With any right, the region is in the agent's metadata
// from now on. NIXL knows no rights, and loses its connection if it oversteps them.
func (a *Agent) Register(buf []byte, access ucp.Access) (*Memory, error) {
	return a.adopt(a.node.Register(buf, access))
}

// Alloc is [Agent.Register] for the memory of [ucp.Context.Alloc].
func (a *Agent) Alloc(size int, access ucp.Access) (*Memory, error) {
	return a.adopt(a.node.Alloc(size, access))
}

// RegisterFile is [Agent.Register] for the memory of [ucp.Context.RegisterFile]. Peers see it as DRAM.
func (a *Agent) RegisterFile(file *os.File, offset int64, length int, access ucp.Access) (*Memory, error) {
	return a.adopt(a.node.RegisterFile(file, offset, length, access))
}

func (a *Agent) adopt(memory *ucp.Memory, err error) (*Memory, error) {
	if err != nil {
		return nil, err
	}
	c := memory.ExportC()
	m := &Memory{agent: a, memory: memory, desc: Desc{Address: c.Address, Length: c.Length}, key: memory.Export(), cKey: c.Key}
	a.mu.Lock()
	closed := a.closed()
	if !closed && c.Access != 0 {
		a.memory[m], a.sections = struct{}{}, nil
	}
	a.mu.Unlock()
	if closed {
		return nil, errors.Join(wrap("register", "", errClosed), memory.Close())
	}
	return m, nil
}

// Bytes is [ucp.Memory.Bytes].
func (m *Memory) Bytes() []byte { return m.memory.Bytes() }

// Desc returns the region as peers name it. The address is random, and not that of Bytes.
func (m *Memory) Desc() Desc { return m.desc }

// Close takes the region out of the agent's metadata, and is [ucp.Memory.Close].
func (m *Memory) Close() error {
	m.agent.mu.Lock()
	delete(m.agent.memory, m)
	m.agent.sections = nil
	m.agent.mu.Unlock()
	return m.memory.Close()
}

// Metadata returns what a peer loads: the agent's name and address, and its regions as they are
// now. Whoever holds it has the regions' rights.
func (a *Agent) Metadata() []byte { return slices.Concat(a.metadataParts()...) }

// metadataParts returns bytes that nobody may change. All callers share those of the regions, so
// that thousands which ask and do not read cost one copy.
func (a *Agent) metadataParts() [][]byte {
	a.mu.Lock()
	if a.sections == nil {
		memory := slices.Collect(maps.Keys(a.memory))
		a.sections = sync.OnceValue(func() []byte {
			slices.SortFunc(memory, func(x, y *Memory) int { return cmp.Compare(x.desc.Address, y.desc.Address) })
			return encodeSections(memory)
		})
	}
	sections := a.sections
	a.mu.Unlock()
	return [][]byte{encodeAgent(a.name, a.worker.Address()), sections()}
}
