package dictionary

import "encoding/binary"

// Size returns the length of the string that was packed, or 0 if that is malformed.
func Size(packed []byte) int {
	size, _ := split(packed)
	return size
}

func split(packed []byte) (size int, codes []byte) {
	length, used := binary.Uvarint(packed)
	if used <= 0 || length > MaxBytes {
		return 0, nil
	}
	return int(length), packed[used:]
}

// Unpack writes a string at the start of out, and returns its length. That is 0 if
// it is malformed, or if out has no room for it and Slack more.
func (d *Dictionary) Unpack(out, packed []byte) int {
	size, codes := split(packed)
	if size+Slack > len(out) {
		return 0
	}
	out = out[:size+Slack]
	var at int
	if d.dense == nil {
		at = d.apply(out, 0, codes)
	} else {
		var group [groupBytes]byte
		for bit := 0; at < size && bit < 8*len(codes); {
			var plain []byte
			plain, bit = d.dense.read(&group, codes, bit)
			at = d.apply(out, at, plain)
		}
	}
	if at != size {
		return 0
	}
	return size
}

// malformed is the end of a string that cannot be unpacked, and is past any other.
const malformed = 1 << 30

// apply writes what codes stand for, from out[at] on and until only Slack is left,
// and returns where it has come to.
func (d *Dictionary) apply(out []byte, at int, codes []byte) int {
	for {
		var used int
		at, used = d.spelled.applyCommon(out, at, codes)
		if used+2 > len(codes) || at >= len(out)-Slack {
			return at
		}
		code := binary.LittleEndian.Uint16(codes[used:])
		codes = codes[used+2:]
		if code >= repeatFlag {
			at = repeat(out, at, code)
			continue
		}
		size := d.spell((*[Slack]byte)(out[at:]), code)
		if size == 0 {
			return malformed
		}
		at += size
	}
}

// repeat writes just the bytes of a repeat, and returns their end.
func repeat(out []byte, at int, code uint16) int {
	from, end := at-int(code%maxDistance)-1, at+int(repeatLengths[code>>distanceBits%32])
	if from < 0 || end > len(out) {
		return malformed
	}
	for at < end { // more than once if it overlaps itself
		at += copy(out[at:end], out[from:at])
	}
	return end
}
