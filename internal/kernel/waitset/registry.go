package waitset

import "sync"

// registry lets the transports of a worker, and the worker itself, find their one set by
// [uct.Params.Worker].
var registry = struct {
	sync.Mutex
	sets map[uint64]*Set
}{sets: map[uint64]*Set{}}

// Join returns a worker's set, and opens it if need be. For worker 0 it is always a new one.
func Join(worker uint64) (*Set, error) {
	registry.Lock()
	defer registry.Unlock()
	s := registry.sets[worker]
	if s == nil {
		var err error
		if s, err = open(worker); err != nil {
			return nil, err
		}
	}
	if worker != 0 {
		registry.sets[worker] = s
	}
	s.users++
	return s, nil
}

// JoinExisting is Join if the worker has a set, and otherwise returns nil.
func JoinExisting(worker uint64) *Set {
	registry.Lock()
	defer registry.Unlock()
	s := registry.sets[worker]
	if s != nil {
		s.users++
	}
	return s
}

// Leave undoes a Join. The last one closes the set.
func (s *Set) Leave() {
	registry.Lock()
	s.users--
	last := s.users == 0
	if last {
		delete(registry.sets, s.worker)
	}
	registry.Unlock()
	if last {
		s.close()
	}
}
