package dictionary

// File is where a dictionary is stored.
type File interface {
	// ReadDictionary returns the stored form. If strict is set it is verified
	// afresh, and in memory of its own.
	ReadDictionary(strict bool) ([]byte, error)
	// Corruptf reports damage to the file.
	Corruptf(format string, args ...any) error
}

// Source unpacks the strings of one file. It reads no dictionary until it must, and
// expands it only once that has proved worth its time, and if the cache has room.
// It is safe for concurrent use, unless it is Strict.
type Source struct {
	file   File
	shared *entry

	strict bool
	// own is a strict source's dictionary, for when the cache has none.
	own     *Dictionary
	ownUses int
}

// usesBeforeExpanding is few enough that they take less time than expanding does.
const usesBeforeExpanding = 64

// ID returns the identity of the dictionary.
func (s *Source) ID() ID { return s.shared.id }

// Strict returns a source that trusts only bytes that were verified as they were
// copied. It is for one goroutine, needs no Close, and is nil if s is.
func (s *Source) Strict() *Source {
	if s == nil {
		return nil
	}
	return &Source{file: s.file, shared: s.shared, strict: true}
}

// Unpack is Dictionary.Unpack, with an error for a malformed string.
func (s *Source) Unpack(out, packed []byte) (size int, err error) {
	d := s.shared.get()
	if d == nil {
		d, err = s.slowDictionary()
		if err != nil {
			return 0, err
		}
	}
	size = d.Unpack(out, packed)
	if size == 0 {
		return 0, s.file.Corruptf("a packed key or value is malformed")
	}
	return size, nil
}

func (s *Source) slowDictionary() (d *Dictionary, err error) {
	d = s.own
	if d == nil {
		d, err = s.read(s.strict)
	}
	if err != nil {
		return nil, err
	}
	bytes := ExpandedBytes(int64(len(d.stored)))
	if s.shared.slowUses.Add(1)%usesBeforeExpanding == 0 {
		s.shared.fill(bytes, s.expand)
	}
	if !s.strict {
		return d, nil
	}
	// A merge whose dictionary finds the cache full expands its own, unless memory is short.
	s.own, s.ownUses = d, s.ownUses+1
	if s.ownUses == 2*usesBeforeExpanding && bytes <= s.shared.cache.LimitBytes/4 {
		s.own, err = s.expand()
	}
	return s.own, err
}

// Expanded returns the dictionary, expanded, and leaves it in the cache if that has room.
func (s *Source) Expanded() (*Dictionary, error) {
	if d := s.shared.get(); d != nil {
		return d, nil
	}
	d, err := s.expand()
	if err == nil {
		s.shared.fill(d.memoryBytes(), func() (*Dictionary, error) { return d, nil })
	}
	return d, err
}

func (s *Source) expand() (*Dictionary, error) {
	d, err := s.read(true)
	if err != nil {
		return nil, err
	}
	if !d.expand() {
		return nil, s.file.Corruptf("the dictionary has a malformed symbol")
	}
	return d, nil
}

func (s *Source) read(strict bool) (*Dictionary, error) {
	stored, err := s.file.ReadDictionary(strict)
	if err != nil {
		return nil, err
	}
	d, ok := parse(stored)
	if !ok || d.ID != s.ID() {
		return nil, s.file.Corruptf("the dictionary is malformed, or is not the one that the manifest names")
	}
	return d, nil
}

// Close tells the cache that the file needs its dictionary no more.
func (s *Source) Close() { s.shared.release() }
