package pmi

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	maxStored = 512 << 20
	entryCost = 64 // what the map spends on an entry, roughly
)

var (
	errFull    = errors.New("too much data")
	errFenced  = errors.New("already in a fence")
	errDamaged = errors.New("a node sent damaged data")
)

// A store holds what the ranks have published. Every fence spreads all that is new, so
// nothing is ever asked of another node.
type store struct {
	values map[string]string
	size   int
	fresh  []byte // this node's part of the next fence: keys and values, each after its length
}

func (st *store) set(key, value string) error {
	growth := entryCost + len(key) + len(value)
	if old, ok := st.values[key]; ok {
		growth = len(value) - len(old)
	}
	if st.size+growth > maxStored {
		return errFull
	}
	if st.values == nil {
		st.values = map[string]string{}
	}
	st.values[key] = value
	st.size += growth
	return nil
}

func (st *store) merge(part []byte) error {
	for r := (reader{data: part}); len(r.data) > 0; {
		key, value := r.blob(), r.blob()
		if r.bad {
			return errDamaged
		}
		if err := st.set(string(key), string(value)); err != nil {
			return err
		}
	}
	return nil
}

// publish shows a value to this node's ranks now, and to the others after the next fence.
func (s *Server) publish(key, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.store.fresh)+len(key)+len(value)+2*binary.MaxVarintLen32 > MaxFence {
		return errFull
	}
	if err := s.store.set(key, value); err != nil {
		return err
	}
	w := writer{data: s.store.fresh}
	s.store.fresh = w.blob([]byte(key)).blob([]byte(value)).data
	return nil
}

// keep is publish for this node alone.
func (s *Server) keep(key, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.store.set(key, value)
}

func (s *Server) lookUp(key string) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, ok := s.store.values[key]
	return value, ok
}

// fence calls answer once every rank of the job has come. It does not wait, so that a
// rank in a fence can still be heard to abort.
func (s *Server) fence(m *member, answer func(error)) {
	s.mu.Lock()
	if s.busy || s.fenced[m] != nil {
		s.mu.Unlock()
		answer(errFenced)
		return
	}
	if s.fenced[m] = answer; len(s.fenced) == len(s.ranks) {
		part := s.store.fresh
		s.busy, s.store.fresh = true, nil
		go s.exchange(part)
	}
	s.mu.Unlock()
	s.checkFence()
}

// checkFence ends a job in which a rank waits for one of this node that has ended in good
// order. The launcher can tell any other wait that is for ever.
func (s *Server) checkFence() {
	s.mu.Lock()
	var waiter *member
	departed := s.departed
	if departed != nil && s.fenced[departed] == nil {
		for waiter = range s.fenced {
			break
		}
	}
	s.mu.Unlock()
	if waiter != nil {
		s.expel(waiter, fmt.Sprintf("waits for rank %d, which has ended", departed.rank))
	}
}

func (s *Server) exchange(part []byte) {
	parts, err := s.launcher.Fence(s.ctx, part)
	lost := err != nil
	s.mu.Lock()
	for _, part := range parts {
		if err == nil {
			err = s.store.merge(part)
		}
	}
	waiting := s.fenced
	s.busy, s.fenced = false, map[*member]func(error){}
	s.mu.Unlock()
	// Open MPI ignores the outcome of a fence, and would fail later for a stranger reason.
	if err != nil && !lost {
		s.expel(s.local[s.ranks[0]], "cannot take in the other ranks' addresses: "+err.Error())
	}
	for _, answer := range waiting {
		answer(err)
	}
}
