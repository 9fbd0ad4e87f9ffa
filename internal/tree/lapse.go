package tree

// Rows lapse by themselves, so their garbage comes back however often it is removed.
// Merging a store each time that a twelfth of it lapses rewrites it six times over.
// So while many rows have yet to lapse, those that have are left until they are
// ripeShare of what a merge would read. Each byte freed then pays for at most one and
// a half written. Once few are left to lapse, they are garbage like any other.
const (
	ripeShare = 0.4
	// Rows count as few if they are one part in so many of the garbage.
	fewParts = 4
	// While values lapse, a file is vacated only if one part in so many of it is garbage.
	ripeValueParts = 3
)

// Lapse is how far a tree's expiring rows have got. Its sizes include large values.
type Lapse struct {
	// Lapsed is the part of RowGarbage that has expired.
	Lapsed int64
	// Pending is what has yet to, and PendingValues the most of that which is values.
	Pending, PendingValues int64
}

func (l *Lapse) add(s *Slice, now int64) {
	pending := s.part(s.Table.Expiries.Pending(now))
	l.Lapsed += s.lapsed(now)
	l.Pending += pending
	l.PendingValues += min(pending, s.part(s.Table.ValueBytes))
}

func (s *Slice) lapsed(now int64) int64 {
	bytes, _ := s.Table.Expiries.Lapsed(now)
	return s.part(bytes)
}

// awaitsRows reports whether lapsed rows are to be left until they are ripe.
func (v *Survey) awaitsRows() bool {
	return !v.DiskFull && fewParts*v.Pending > v.Lapsed
}

// awaitsValues reports the same of dead values, which do not say how they died.
func (v *Survey) awaitsValues() bool {
	return v.awaitsRows() && fewParts*v.PendingValues > v.ValueGarbage
}

// unripe returns what garbage that is left to ripen counts for, in a rule that merges
// once garbage is one part in so many.
func unripe(garbage, parts int64) int64 {
	return int64(float64(garbage) / ripeShare / float64(parts))
}

// localGarbage returns what a slice's garbage counts for, in a rule that merges its
// span once garbage is one part in so many of the tables there.
func (v *Survey) localGarbage(s *Slice, parts int64) int64 {
	garbage := s.garbage(v.Now) + v.stranded(s)
	if !v.awaitsRows() {
		return garbage
	}
	// Lapsed values must pay for vacating their files too, so they pay less for this.
	lapsed := s.lapsed(v.Now)
	values := min(lapsed, s.part(s.Table.ValueBytes))
	return garbage - lapsed + min(lapsed-values, unripe(lapsed-values, parts)) + values/(2*parts)
}
