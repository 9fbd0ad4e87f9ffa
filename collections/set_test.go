package collections

import (
	"iter"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dreydb/drey"
)

// someMembers are few enough to repeat, and are often prefixes of each other.
// Parallel tests each need generators of their own.
func someMembers() *rapid.Generator[string] {
	return rapid.Map(
		rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'a', 'b', 0xff}), 0, 4),
		func(member []byte) string { return string(member) },
	)
}

func union(sets ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(sets...))))
}

func without(set []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(set), func(member string) bool { return slices.Contains(unwanted, member) })
}

func TestSetModel(t *testing.T) {
	checkModel(t, KindSet, setActions, func(t *rapid.T, h handle, items []string) {
		set := Set{h}
		equalSlices(t, texts(set.All()), items)
		equal(t, must(set.ContainsAll(raw(items...)...)), true)
		probe := someMembers().Draw(t, "probe")
		equal(t, must(set.Contains([]byte(probe))), slices.Contains(items, probe))
		equal(t, must(set.ContainsAll(append(raw(items...), []byte(probe))...)), slices.Contains(items, probe))
	})
}

func setActions(m *machine[string]) actions {
	several := rapid.SliceOfN(someMembers(), 0, 40)
	// elsewhere makes a set of the subject's name in another bucket.
	elsewhere := func(t *rapid.T, bucket string) (Set, []string) {
		b := must(m.tx.CreateBucket(bucket))
		succeed(Delete(b, subject))
		set, items := must(OpenSet(b, subject)), several.Draw(t, bucket)
		must(set.Add(raw(items...)...))
		return set, union(items)
	}
	return actions{
		"add": func(t *rapid.T) {
			added, before := several.Draw(t, "members"), len(m.items)
			m.items = union(m.items, added)
			equal(t, must(Set{m.handle(t)}.Add(raw(added...)...)), len(m.items)-before)
		},
		"remove": func(t *rapid.T) {
			removed, before := several.Draw(t, "members"), len(m.items)
			m.items = without(m.items, removed...)
			equal(t, must(Set{m.handle(t)}.Remove(raw(removed...)...)), before-len(m.items))
		},
		"pop": func(t *rapid.T) {
			member, err := Set{m.handle(t)}.Pop()
			if len(m.items) == 0 {
				failsWith(t, err, ErrEmpty)
				return
			}
			equal(t, string(must(member, err)), m.items[0])
			m.items = m.items[1:]
		},
		"move": func(t *rapid.T) {
			set, member := Set{m.handle(t)}, someMembers().Draw(t, "member")
			present := slices.Contains(m.items, member)
			equal(t, must(set.Move([]byte(member), Set{m.handle(t)})), present)
			other, items := elsewhere(t, "x")
			equal(t, must(set.Move([]byte(member), other)), present)
			if present {
				m.items, items = without(m.items, member), union(items, []string{member})
			}
			equalSlices(t, texts(other.All()), items)
			equal(t, must(other.Len()), len(items))
		},
		"combine": func(t *rapid.T) {
			set := Set{m.handle(t)}
			x, inX := elsewhere(t, "x")
			y, inY := elsewhere(t, "y")
			equalSlices(t, texts(Union(x, set, y, set)), union(m.items, inX, inY))
			equalSlices(t, texts(Difference(set, x, y)), without(m.items, union(inX, inY)...))
			notInBoth := union(without(m.items, inX...), without(m.items, inY...))
			equalSlices(t, texts(Intersection(set, x, y)), without(m.items, notInBoth...))
		},
	}
}

func TestCombiningNoSetsYieldsNothing(t *testing.T) {
	equalSlices(t, texts(Union()), nil)
	equalSlices(t, texts(Intersection()), nil)
}

func TestCombinationsSeeWritesAhead(t *testing.T) {
	for name, test := range map[string]struct {
		combine func(x, y Set) iter.Seq[[]byte]
		want    []string
	}{
		"union":        {func(x, y Set) iter.Seq[[]byte] { return Union(x, y) }, []string{"b", "c", "d", "f", "g", "z"}},
		"intersection": {func(x, y Set) iter.Seq[[]byte] { return Intersection(x, y) }, []string{"b", "c"}},
		"difference":   {func(x, y Set) iter.Seq[[]byte] { return Difference(x, y) }, []string{"d", "g"}},
	} {
		t.Run(name, func(t *testing.T) {
			newStore(t).write(func(b drey.Bucket) {
				x, y := must(OpenSet(b, "x")), must(OpenSet(b, "y"))
				must(x.Add(raw("b", "d", "f", "g")...))
				must(y.Add(raw("b", "e", "g")...))
				var seen []string
				for member := range test.combine(x, y) {
					if seen = append(seen, string(member)); len(seen) == 1 {
						must(x.Add(raw("a", "c")...))
						must(y.Add(raw("a", "c", "z")...))
						must(y.Remove(raw("e", "g")...))
						must(x.Move([]byte("f"), y))
					}
				}
				equalSlices(t, seen, test.want)
			})
		})
	}
}

func TestMoveTellsASetFromItsCopy(t *testing.T) {
	newStore(t).write(func(b drey.Bucket) {
		original, other := must(OpenSet(b, "s")), must(b.CreateBucket("other"))
		must(original.Add(raw("a")...))
		rows := must(other.CreateBucket(BucketName))
		for key, value := range must(b.Bucket(BucketName)).Scan(drey.Range{}) {
			succeed(rows.Put(key, value))
		}
		copied := must(OpenSet(other, "s"))
		must(original.Add(raw("b")...))
		equal(t, must(original.Move([]byte("b"), copied)), true)
		equalSlices(t, texts(original.All()), []string{"a"})
		equalSlices(t, texts(copied.All()), []string{"a", "b"})
	})
}
