package collections

import (
	"iter"

	"github.com/dreydb/drey"
)

// Set holds distinct members. Every operation on one member takes constant
// time. See also [Union], [Intersection] and [Difference].
type Set struct{ h handle }

// OpenSet returns the set called name in b, which need not exist yet. A name
// that belongs to another kind of structure is [ErrWrongKind].
func OpenSet(b drey.Bucket, name string) (Set, error) {
	s, err := open(b, name, KindSet)
	return Set{s.handle}, err
}

// Len returns the number of members.
func (set Set) Len() (int, error) { return set.h.len() }

// Add adds members, and returns how many of them are new.
func (set Set) Add(members ...[]byte) (int, error) {
	if err := checkMembers(members...); err != nil {
		return 0, err
	}
	if len(members) == 0 {
		return 0, set.h.check()
	}
	s, err := set.h.loadOrCreate()
	if err != nil {
		return 0, err
	}
	before := s.length
	for _, member := range members {
		if err := s.addMember(member); err != nil {
			return 0, err
		}
	}
	if s.length == before {
		return 0, nil
	}
	return s.length - before, s.save()
}

func (s *structure) addMember(member []byte) error {
	if found, err := s.has(members, member); found || err != nil {
		return err
	}
	s.length++
	return s.put(members, member, nil)
}

// Remove removes members, and returns how many of them were in the set.
func (set Set) Remove(members ...[]byte) (int, error) {
	return set.h.removeEach(members, (*structure).removeMember)
}

// Contains reports whether member is in the set.
func (set Set) Contains(member []byte) (bool, error) { return set.h.hasAll(member) }

// ContainsAll reports whether every one of members is in the set.
func (set Set) ContainsAll(members ...[]byte) (bool, error) { return set.h.hasAll(members...) }

// Pop removes and returns the bytewise least member, or returns [ErrEmpty].
func (set Set) Pop() ([]byte, error) {
	s, member, err := set.h.first(members, Ascending)
	if err != nil {
		return nil, err
	}
	if err := s.delete(members, member); err != nil {
		return nil, err
	}
	s.length--
	return member, s.save()
}

// Move moves member to another set, in any bucket of the same transaction. It
// reports whether member was in this set; if not, nothing changes.
func (set Set) Move(member []byte, to Set) (bool, error) {
	source, err := set.h.load()
	if err != nil {
		return false, err
	}
	target, err := to.h.load()
	if err != nil {
		return false, err
	}
	if found, err := set.Contains(member); !found || source.store == target.store && source.id == target.id { // a copy of a bucket has the same ids
		return found, err
	}
	if _, err := to.Add(member); err != nil {
		return false, err
	}
	_, err = set.Remove(member)
	return err == nil, err
}

// All yields the members in bytewise order.
func (set Set) All() iter.Seq[[]byte] { return set.h.members() }
