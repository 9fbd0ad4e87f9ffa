package dictionary

import "unsafe"

// applyCommon writes what codes stand for, from out[at] on, until only Slack is left
// or it meets a code that takes more than one move. It returns where it has come to,
// and how many bytes of codes it has used.
//
// This loop is most of a read of packed data. Go's own checks of bounds would double
// its time, so it makes just those that keep every move inside its slice:
//
//   - A move to at ends within out, since at is before the Slack.
//   - A symbol starts within text, which has Slack bytes to spare.
//   - A repeat starts within out, and before at.
func (s *spellings) applyCommon(out []byte, at int, codes []byte) (end, used int) {
	to, text, next := unsafe.Pointer(unsafe.SliceData(out)), unsafe.Pointer(unsafe.SliceData(s.text)), unsafe.Pointer(unsafe.SliceData(codes))
	places, limit, last := s.places, len(out)-Slack, len(codes)-1
	for ; used < last && at < limit; used += 2 {
		pair := (*[2]byte)(unsafe.Add(next, used))
		code := uint(pair[0]) | uint(pair[1])<<8
		if code < uint(len(places)) {
			place := places[code]
			move(unsafe.Add(to, at), unsafe.Add(text, place>>lengthBits))
			at += int(place & maxSymbolBytes)
			continue
		}
		// The lengths of short repeats count up from minRepeat.
		length, distance := (code-repeatFlag)>>distanceBits+minRepeat, code%maxDistance+1
		if length > Slack || length > distance || distance > uint(at) {
			break
		}
		move(unsafe.Add(to, at), unsafe.Add(to, at-int(distance)))
		at += int(length)
	}
	return at, used
}

// move copies Slack bytes, which is quicker than copying just enough. Where the two
// overlap, only bytes before to are copied right.
func move(to, from unsafe.Pointer) {
	*(*[16]byte)(to) = *(*[16]byte)(from)
	*(*[16]byte)(unsafe.Add(to, 16)) = *(*[16]byte)(unsafe.Add(from, 16))
}
