package model

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/storetest"
)

// operation is one call, as data, so that it can be replayed on a model. Both
// ways of running it return what it saw.
type operation struct {
	verb          string
	path          []string
	first, second string // keys, a name, or a name and a path
	value         string
}

// parseOperation reads "verb path first second", where "." is the root's path.
func parseOperation(text string) operation {
	words := append(strings.Fields(text), "", "")
	return operation{verb: words[0], path: splitPath(words[1]), first: words[2], second: words[3], value: "new"}
}

func splitPath(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' || r == '.' })
}

func findBucket(t storetest.Tester, tx drey.Tx, path []string) (b drey.Bucket, ok bool) {
	b = tx.Root()
	for _, name := range path {
		var err error
		if b, err = b.Bucket(name); err != nil {
			storetest.WantError(t, err, drey.ErrBucketNotFound)
			return b, false
		}
	}
	return b, true
}

func (o operation) onStore(t storetest.Tester, tx drey.Tx) (saw string) {
	b, ok := findBucket(t, tx, o.path)
	if !ok {
		return "no bucket"
	}
	key, span := []byte(o.first), storetest.Between(o.first, o.second)
	switch o.verb {
	case "get":
		value, err := b.Get(key)
		storetest.WantError(t, err, storetest.Unless(value != nil, drey.ErrNotFound))
		return string(value)
	case "has":
		return fmt.Sprint(storetest.Need(b.Has(key))(t))
	case "count":
		return fmt.Sprint(storetest.Need(b.Count(span))(t))
	case "estimate":
		storetest.Need(b.Estimate(span))(t)
	case "scan":
		for key, value := range b.Scan(span) {
			saw += string(key) + string(value)
		}
	case "first", "last":
		if c := b.Cursor(span); o.verb == "first" && c.First() || o.verb == "last" && c.Last() {
			return string(c.Key()) + string(c.Value())
		}
	case "list":
		return fmt.Sprint(storetest.ChildNames(b))
	case "put":
		storetest.Must(t, b.Put(key, []byte(o.value)))
	case "delete":
		storetest.Must(t, b.Delete(key))
	case "range":
		storetest.Must(t, b.DeleteRange(span))
	case "clear":
		storetest.Must(t, b.Clear())
	case "next":
		return fmt.Sprint(storetest.Need(b.NextSequence())(t))
	case "create":
		storetest.Need(b.CreateBucket(o.first))(t)
	case "drop":
		storetest.Must(t, b.DeleteBucket(o.first))
	case "move":
		to, ok := findBucket(t, tx, splitPath(o.second))
		return fmt.Sprint(ok && b.MoveBucket(o.first, to) == nil)
	default:
		t.Fatalf("unknown verb %q", o.verb)
	}
	return saw
}

// onModel also reports whether the operation was a write.
func (o operation) onModel(root *modelBucket) (saw string, wrote bool) {
	b := root.find(o.path)
	if b == nil {
		return "no bucket", false
	}
	span, child := storetest.Between(o.first, o.second), b.children[o.first]
	switch keys := b.keys(span); o.verb {
	case "get":
		return b.rows[o.first].value, false
	case "has":
		return fmt.Sprint(b.rows[o.first].value != ""), false
	case "count":
		return fmt.Sprint(len(keys)), false
	case "scan", "first", "last":
		for i, key := range keys {
			if o.verb == "scan" || o.verb == "first" && i == 0 || o.verb == "last" && i == len(keys)-1 {
				saw += key + b.rows[key].value
			}
		}
		return saw, false
	case "list":
		return fmt.Sprint(b.names()), false
	case "put":
		b.rows[o.first] = modelRow{value: o.value}
	case "delete":
		delete(b.rows, o.first)
	case "range":
		b.deleteRange(span)
		return "", o.first < o.second
	case "clear":
		clear(b.rows)
	case "next":
		b.sequence++
		saw = fmt.Sprint(b.sequence)
	case "create":
		if child == nil {
			b.children[o.first] = newModelBucket()
		}
		return "", child == nil
	case "drop":
		b.deleteChild(o.first)
		return "", child != nil
	case "move":
		to := root.find(splitPath(o.second))
		if wrote = child != nil && to != nil && to.children[o.first] == nil && !child.holds(to); wrote {
			delete(b.children, o.first)
			to.children[o.first] = child
		}
		return fmt.Sprint(wrote), wrote
	}
	return saw, true
}

func randomOperation(random *rand.Rand) operation {
	path := func() string { return storetest.OneOf(random, ".", ".", ".", "x", "x", "y", "x/y", "y/x") }
	key := func() string { return string(rune('a' + random.IntN(8))) }
	o := operation{path: splitPath(path()), first: key(), second: key()}
	o.value = string(storetest.Noise(random.Int(), storetest.OneOf(random, 4, 4, 4, 300)))
	o.verb = storetest.OneOf(random, "get", "get", "has", "count", "scan", "first", "last", "list", "put", "put", "put", "put", "put",
		"delete", "range", "clear", "next", "create", "create", "create", "drop", "move")
	if o.verb == "create" || o.verb == "drop" || o.verb == "move" {
		o.first, o.second = storetest.OneOf(random, "x", "y"), path()
	}
	return o
}

// contender is an open transaction, and all that it has done and seen.
type contender struct {
	tx         drey.Tx
	snapshot   *modelBucket
	operations []operation
	saw        []string
	wrote      bool
	commits    int // that came before it began
}

func (c *contender) do(t storetest.Tester, o operation) {
	want, wrote := o.onModel(c.snapshot)
	storetest.WantEqual(t, "what "+o.verb+" saw", o.onStore(t, c.tx), want)
	c.operations, c.saw, c.wrote = append(c.operations, o), append(c.saw, want), c.wrote || wrote
}

// contest interleaves transactions. One that commits writes must have seen just
// what it would have seen had it run alone at that moment.
type contest struct {
	*storetest.Store
	model              *modelBucket
	open               []*contender
	commits            int
	overtaken, refused *int
}

func (c *contest) enter(mode drey.Mode) *contender {
	return &contender{tx: c.MustBegin(mode), snapshot: c.model.at(storetest.Epoch), commits: c.commits}
}

func (c *contest) commit(who *contender) {
	err := who.tx.Commit()
	if errors.Is(err, drey.ErrConflict) && c.commits > who.commits {
		*c.refused++
		return
	}
	if storetest.Must(c.T, err); !who.wrote {
		return
	}
	*c.overtaken += min(c.commits-who.commits, 1)
	c.commits++
	for i, o := range who.operations {
		if alone, _ := o.onModel(c.model); alone != who.saw[i] {
			c.T.Fatalf("%s %q %q %q saw %.20q and committed, but alone it would see %.20q", o.verb, o.path, o.first, o.second, who.saw[i], alone)
		}
	}
	c.MustView(func(tx drey.Tx) { wantBucket(c.T, tx.Root(), c.model) })
}

func (c *contest) step(random *rand.Rand) {
	if len(c.open) < 4 {
		c.open = append(c.open, c.enter(drey.Optimistic))
	}
	i := random.IntN(len(c.open))
	who := c.open[i]
	choose(random,
		choice{60, func() { who.do(c.T, randomOperation(random)) }},
		choice{20, func() { c.commit(who); c.open = slices.Delete(c.open, i, i+1) }},
		choice{1, func() { c.Spill(who.tx); who.do(c.T, parseOperation("put . a")) }},
		choice{5, func() { storetest.Need(c.Step())(c.T) }},
		choice{5, func() {
			writer := c.enter(drey.Write)
			writer.do(c.T, randomOperation(random))
			c.commit(writer)
		}},
	)
}

func TestSerializableModel(t *testing.T) {
	t.Parallel()
	var overtaken, refused int
	rapid.Check(t, func(t *rapid.T) {
		conflictBytes := rapid.SampledFrom([]int{1 << 20, 400, 1}).Draw(t, "conflict bytes")
		s := storetest.Tiny(t, drey.Options{}, func(c *engine.Config) { c.ConflictBytes = conflictBytes })
		c := &contest{Store: s, model: newModelBucket(), overtaken: &overtaken, refused: &refused}
		t.Repeat(map[string]func(*rapid.T){"steps": func(t *rapid.T) {
			for random, i := drawRandom(t), 0; i < 5; i++ {
				c.step(random)
			}
		}})
	})
	storetest.WantAtLeast(t, "commits that went through after another", overtaken, 1)
	storetest.WantAtLeast(t, "commits that were refused", refused, 1)
}
