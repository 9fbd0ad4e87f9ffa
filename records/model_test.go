package records

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

var seeds = flag.Uint64("seeds", 4, "how many seeds the model test runs")

// A model is what a table must hold, with no indexes: each query is a filter and a sort.
type model struct {
	rows   map[int64]modelRow
	lastID int64
}

type modelRow struct {
	item
	expiry time.Time
}

// nameTaken reports whether another record has i's name.
func (m model) nameTaken(i item) bool {
	for id, row := range m.rows {
		if id != i.ID && row.Name == i.Name && i.Name != "" {
			return true
		}
	}
	return false
}

func (m model) hasDuplicates() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.rows)), func(row modelRow) bool { return m.nameTaken(row.item) })
}

// A machine does random things to a table and to its model.
type machine struct {
	model
	t      *testing.T
	random *rand.Rand
	store  *storetest.Store
	shop   shop
	// unbuilt has the names of the indexes that were dropped, and are not yet built again.
	unbuilt map[string]bool
}

func TestModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := machine{model: model{rows: map[int64]modelRow{}}, t: t, random: rand.New(rand.NewPCG(seed, 1)), shop: newShop(), unbuilt: map[string]bool{}}
			m.store = storetest.Tiny(t, drey.Options{})
			if seed%4 == 3 {
				must(t, m.store.SetHistory(time.Minute))
			}
			fill(m.store, m.shop.Table, 1)
			m.rows[1], m.lastID = modelRow{item: numbered(1)}, 1
			for range 150 {
				storetest.OneOf(m.random, m.transact, m.transact, m.transact, m.transact, m.buildSome, m.buildSome, m.upset)()
				m.store.MustView(func(tx drey.Tx) { m.check(tx.Root()) })
			}
		})
	}
}

func (m *machine) word() string {
	return storetest.OneOf(m.random, "", "a", "a\x00", "a\x00b", "ab", "b", "é", "<", "c", "d", "e")
}

func (m *machine) group() string { return storetest.OneOf(m.random, "", "g", "g\x00", "h") }

func (m *machine) rank() int { return storetest.OneOf(m.random, -300, -1, 0, 1, 255, 256) }

func (m *machine) id() int64 {
	return storetest.OneOf(m.random, -2, 1, 2, 3, 4, 5, 6, 7, 300, m.lastID, max(m.lastID-1, 1))
}

func (m *machine) item() item {
	i := item{ID: m.id(), Name: m.word(), Group: m.group(), Rank: m.rank()}
	for range m.random.IntN(4) {
		i.Tags = append(i.Tags, m.word())
	}
	return i
}

func (m *machine) upset() {
	switch m.random.IntN(6) {
	case 0:
		m.store.Reopen()
	case 1:
		m.store.Settle()
	case 2:
		name := storetest.OneOf(m.random, "name", "tag", "rank")
		write(m.store, func(b drey.Bucket) { must(m.t, m.shop.DropIndex(b, name)) })
		m.unbuilt[name] = true
	default:
		m.store.Clock.Advance(time.Second)
		maps.DeleteFunc(m.rows, func(_ int64, row modelRow) bool {
			return !row.expiry.IsZero() && !row.expiry.After(m.store.Clock.Now())
		})
	}
}

// buildSome takes a build a few records further.
func (m *machine) buildSome() {
	b := builder[item]{table: m.shop.table, stepRows: 1 + m.random.IntN(12)}
	must(m.t, m.store.Update(b.begin))
	switch err := m.store.Optimistic(b.step); {
	case err != nil:
		m.wantUniqueError(err, m.hasDuplicates())
	case b.finished:
		clear(m.unbuilt)
		storetest.WantEqual(m.t, "a build ended with duplicates", m.hasDuplicates(), false)
	}
}

func (m *machine) wantUniqueError(err error, justified bool) {
	m.t.Helper()
	if taken, ok := errors.AsType[*UniqueError](err); !ok || taken.Index != "name" || !justified {
		m.t.Fatalf("got %v; a name is taken: %t", err, justified)
	}
}

func (m *machine) transact() {
	before := model{maps.Clone(m.rows), m.lastID}
	tx := m.store.MustBegin(storetest.OneOf(m.random, drey.Write, drey.Optimistic))
	for range 1 + m.random.IntN(5) {
		m.change(tx.Root())
	}
	if m.random.IntN(4) == 0 {
		m.check(tx.Root())
	}
	if m.random.IntN(8) == 0 {
		tx.Rollback()
		m.model = before
		return
	}
	must(m.t, tx.Commit())
}

func (m *machine) change(b drey.Bucket) {
	i, now := m.item(), m.store.Clock.Now()
	old, exists := m.rows[i.ID]
	ttl := time.Duration(m.random.IntN(4)) * time.Second
	switch action := m.random.IntN(8); {
	case action == 0:
		blank := i
		blank.ID, i.ID = 0, m.lastID+1
		id, err := m.shop.Insert(b, blank)
		if m.wrote(modelRow{item: i}, err) {
			storetest.WantEqual(m.t, "the new id", id, i.ID)
		}
	case action == 1 && exists:
		wantError(m.t, storetest.ErrorOf(m.shop.Insert(b, i)), ErrExists)
	case action == 1:
		m.wrote(modelRow{item: i}, storetest.ErrorOf(m.shop.Insert(b, i)))
	case action == 2:
		m.wrote(modelRow{item: i}, m.shop.Put(b, i))
	case action == 3 && ttl == 0:
		must(m.t, m.shop.PutTTL(b, i, ttl))
		delete(m.rows, i.ID)
	case action == 3:
		m.wrote(modelRow{i, now.Add(ttl)}, m.shop.PutTTL(b, i, ttl))
	case action == 4:
		must(m.t, m.shop.Delete(b, i.ID))
		delete(m.rows, i.ID)
	case !exists:
		wantError(m.t, m.shop.Update(b, i.ID, nil), drey.ErrNotFound)
		wantError(m.t, m.shop.Expire(b, i.ID, now), drey.ErrNotFound)
	case action == 5:
		at := storetest.OneOf(m.random, time.Time{}, now.Add(ttl))
		if m.wrote(modelRow{old.item, at}, m.shop.Expire(b, i.ID, at)) && at.Equal(now) {
			delete(m.rows, i.ID)
		}
	default:
		i.Name = storetest.OneOf(m.random, i.Name, old.Name)
		m.wrote(modelRow{i, old.expiry}, m.shop.Update(b, i.ID, func(stored *item) error {
			clear(stored.Tags) // the old entries must not be found from these
			*stored = i
			return nil
		}))
	}
}

// wrote judges the outcome of a write, and applies it to the model if it succeeded.
func (m *machine) wrote(row modelRow, err error) bool {
	m.t.Helper()
	if taken := m.nameTaken(row.item); err != nil || taken && !m.unbuilt["name"] {
		m.wantUniqueError(err, taken)
		return false
	}
	m.rows[row.ID], m.lastID = row, max(m.lastID, row.ID)
	return true
}

func (m *machine) check(b drey.Bucket) {
	id := m.id()
	if expiry, err := m.shop.Expiry(b, id); !expiry.Equal(m.rows[id].expiry) || isNotFound(err) != (m.rows[id].ID == 0) {
		m.t.Fatalf("record %d has the expiry %v, %v, want %v", id, expiry, err, m.rows[id].expiry)
	}
	checkQuery(m, b, m.shop.Query, m.id, cmp.Compare, func(i item) []int64 { return []int64{i.ID} }, nil)
	if m.built(b, "name", m.shop.name.Count) {
		checkQuery(m, b, m.shop.name.Query, m.word, cmp.Compare, func(i item) []string { return []string{i.Name}[:min(len(i.Name), 1)] }, nil)
	}
	if m.built(b, "tag", m.shop.tag.Count) {
		checkQuery(m, b, m.shop.tag.Query, m.word, cmp.Compare, func(i item) []string { return i.Tags }, nil)
	}
	if m.built(b, "rank", m.shop.rank.Count) {
		m.checkRank(b)
	}
	if err := m.shop.Verify(m.t.Context(), b); len(m.unbuilt) > 0 {
		wantError(m.t, err, ErrNotBuilt)
	} else {
		must(m.t, err)
	}
}

func (m *machine) built(b drey.Bucket, name string, count func(drey.Bucket) (int64, error)) bool {
	if m.unbuilt[name] {
		wantError(m.t, storetest.ErrorOf(count(b)), ErrNotBuilt)
	}
	return !m.unbuilt[name]
}

func (m *machine) checkRank(b drey.Bucket) {
	all, group := m.shop.rank.Query, m.group()
	rank := func() Desc[int] { return DescOf(m.rank()) }
	byRank := func(a, b Desc[int]) int { return cmp.Compare(b.Value, a.Value) }
	checkQuery(m, b, all, func() rankKey { return PairOf(m.group(), rank()) },
		func(a, b rankKey) int { return cmp.Or(cmp.Compare(a.First, b.First), byRank(a.Second, b.Second)) },
		func(i item) []rankKey { return []rankKey{{i.Group, DescOf(i.Rank)}} }, nil)
	checkQuery(m, b, Leading(all), m.group, cmp.Compare, func(i item) []string { return []string{i.Group} },
		func(a, b item) int { return cmp.Compare(b.Rank, a.Rank) })
	checkQuery(m, b, Within(all, group), rank, byRank, func(i item) []Desc[int] {
		if i.Group != group {
			return nil
		}
		return []Desc[int]{{i.Rank}}
	}, nil)
}

type match[K any] struct {
	key K
	item
}

// checkQuery narrows a query at random, and compares each way of reading it with the
// model. Records with the same key are ordered by then, if that is given, and by id.
func checkQuery[K comparable](m *machine, b drey.Bucket, q Query[K, item], draw func() K, compare func(a, b K) int, keys func(item) []K, then func(a, b item) int) {
	var matches []match[K]
	for _, row := range m.rows {
		for i, key := range keys(row.item) {
			if slices.Index(keys(row.item), key) == i {
				matches = append(matches, match[K]{key, row.item})
			}
		}
	}
	slices.SortFunc(matches, func(a, b match[K]) int {
		order := compare(a.key, b.key)
		if order == 0 && then != nil {
			order = then(a.item, b.item)
		}
		return cmp.Or(order, cmp.Compare(a.ID, b.ID))
	})
	for range m.random.IntN(3) {
		type narrowing struct {
			apply    func(K) Query[K, item]
			low, top int // the outcomes of comparing with the bound that are kept
		}
		n, bound := storetest.OneOf(m.random, narrowing{q.Equal, 0, 0}, narrowing{q.From, 0, 1}, narrowing{q.After, 1, 1}, narrowing{q.Through, -1, 0}, narrowing{q.Before, -1, -1}), draw()
		q = n.apply(bound)
		matches = slices.DeleteFunc(matches, func(x match[K]) bool { return compare(x.key, bound) < n.low || compare(x.key, bound) > n.top })
	}
	if m.random.IntN(2) == 0 {
		q = q.Backward()
		slices.Reverse(matches)
	}

	var want, paged []item
	for _, x := range matches {
		want = append(want, x.item)
	}
	for token, limit := "", 1+m.random.IntN(5); ; {
		page, next, err := q.Page(b, token, limit)
		must(m.t, err)
		storetest.WantEqual(m.t, "the size of a page", len(page), min(limit, len(want)-len(paged)))
		paged, token = append(paged, page...), next
		storetest.WantEqual(m.t, "there is a next page", next != "", len(paged) < len(want))
		if next == "" {
			break
		}
	}
	if all := collect(m.t, q, b); !reflect.DeepEqual(all, want) || !reflect.DeepEqual(paged, want) {
		m.t.Fatalf("All gives %v\nand Page %v\nwant %v", all, paged, want)
	}
	storetest.WantEqual(m.t, "the count", storetest.Need(q.Count(b))(m.t), int64(len(want)))

	key := draw()
	got, err := q.Get(b, key)
	if i := slices.IndexFunc(matches, func(x match[K]) bool { return x.key == key }); i < 0 {
		wantError(m.t, err, drey.ErrNotFound)
	} else if err != nil || !reflect.DeepEqual(got, want[i]) {
		m.t.Fatalf("Get(%v) gives %v, %v, want %v", key, got, err, want[i])
	}
}
