package snapshots

import (
	"errors"
	"fmt"
	"io"

	"github.com/dreydb/drey/internal/seal"
)

// An encrypted state is pieces of pieceBytes and then one that is shorter, and may be
// empty. Each is sealed at its offset in the state, so none can be moved, and a state
// that is cut short lacks the last. The key is for one snapshot, with its place in the
// log and its members, so those cannot be altered either.
const pieceBytes = 64 << 10

func (m *meta) sealer(key []byte) seal.Sealer {
	purpose := fmt.Sprintf("dreyd snapshot %d %d %d", m.Index, m.Term, m.ConfigurationIndex)
	for _, member := range m.Configuration.Servers {
		purpose += fmt.Sprintf(" %d %q %q", int(member.Suffrage), string(member.ID), string(member.Address))
	}
	return seal.New(seal.Derive(key, *m.Seal, purpose), *m.Seal)
}

// sealer encrypts a state. Its first failure sticks.
type sealer struct {
	to     io.Writer
	seal   seal.Sealer
	piece  []byte
	offset int64
	err    error
}

func newSealer(to io.Writer, key []byte, m *meta) *sealer {
	return &sealer{to: to, seal: m.sealer(key)}
}

func (s *sealer) Write(p []byte) (written int, err error) {
	for written < len(p) && s.err == nil {
		size := min(len(p)-written, pieceBytes-len(s.piece))
		s.piece = append(s.piece, p[written:written+size]...)
		written += size
		if len(s.piece) == pieceBytes {
			s.writePiece()
		}
	}
	return written, s.err
}

// Flush writes the last piece. Nothing may follow it.
func (s *sealer) Flush() error {
	if s.err == nil {
		s.writePiece()
	}
	return s.err
}

func (s *sealer) writePiece() {
	sealed := s.seal.Seal(s.piece, 0, s.offset)
	_, s.err = s.to.Write(sealed)
	s.piece, s.offset = sealed[:0], s.offset+pieceBytes
}

// unsealer decrypts a state. Its first failure sticks, as does its end.
type unsealer struct {
	from          io.Reader
	meta          *meta
	seal          seal.Sealer
	sealed, plain []byte
	unread        []byte
	offset        int64
	err           error
}

func newUnsealer(from io.Reader, key []byte, m *meta) *unsealer {
	u := &unsealer{from: from, meta: m, seal: m.sealer(key), plain: make([]byte, pieceBytes+seal.NonceBytes)}
	u.sealed = make([]byte, pieceBytes+u.seal.Overhead())
	return u
}

func (u *unsealer) Read(p []byte) (int, error) {
	if len(u.unread) == 0 && u.err == nil {
		u.unread, u.err = u.readPiece()
	}
	if len(u.unread) == 0 {
		return 0, u.err
	}
	n := copy(p, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}

// readPiece returns io.EOF with the last piece.
func (u *unsealer) readPiece() ([]byte, error) {
	n, err := io.ReadFull(u.from, u.sealed)
	last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if err != nil && !last {
		return nil, err
	}
	plain, ok := u.seal.OpenInto(u.plain, u.sealed[:n], u.offset)
	u.offset += int64(len(plain))
	switch {
	case !ok || last && u.offset != u.meta.Size:
		return nil, u.meta.errDamaged()
	case last:
		return plain, io.EOF
	}
	return plain, nil
}
