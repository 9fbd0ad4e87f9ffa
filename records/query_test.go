package records

import (
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
)

func TestPagesStayRightWhileRowsChange(t *testing.T) {
	s, shop := newStore(t), newShop()
	fill(s, shop.Table, 9)
	var seen []item
	for token, more := "", true; more; more = token != "" {
		write(s, func(b drey.Bucket) {
			page, next, err := shop.tag.Equal("all").Page(b, token, 2)
			must(t, err)
			seen, token = append(seen, page...), next
			// The record that the token names goes, as does one ahead, and one comes in behind.
			last := page[len(page)-1].ID
			must(t, errors.Join(shop.Delete(b, last), shop.Delete(b, 5), shop.Put(b, numbered(-last))))
		})
	}
	wantIDs(t, seen, 1, 2, 3, 4, 6, 7, 8, 9)
}

func TestForeignTokensAreRefused(t *testing.T) {
	s, shop := newStore(t), newShop()
	fill(s, shop.Table, 3)
	write(s, func(b drey.Bucket) {
		next := func(_ []item, token string, err error) string { must(t, err); return token }
		own := next(shop.tag.Page(b, "", 1))
		for _, token := range []string{
			next(shop.Page(b, "", 1)), next(shop.name.Page(b, "", 1)), next(shop.tag.Backward().Page(b, "", 1)),
			own[1:], own[:len(own)-1], own + "A", own + "=", "A", "AAAAAA", "\n", "../..", "\xff", strings.Repeat("A", 1<<20),
			shop.tag.tokenAfter(nil), shop.tag.tokenAfter(make([]byte, 2*maxKeyBytes+1)),
		} {
			_, _, err := shop.tag.Page(b, token, 1)
			wantError(t, err, ErrToken)
		}
		_, _, err := shop.Page(b, "", 0)
		storetest.WantMention(t, err, "at least 1")
		storetest.WantEqual(t, "the token after a page of any size", next(shop.Page(b, "", math.MaxInt)), "")
	})
}

// A client who knows the format can give any place a valid checksum.
func TestForgedTokensStayInRange(t *testing.T) {
	s, shop, random := newStore(t), newShop(), rand.New(rand.NewPCG(1, 1))
	fill(s, shop.Table, 9)
	write(s, func(b drey.Bucket) {
		for _, q := range []Query[string, item]{shop.tag.Equal("1"), shop.tag.Equal("1").Backward()} {
			all, lengths := collect(t, q, b), map[int]bool{}
			for range 500 {
				place := []byte("s1\x00\x01\x11\x04\x00")[:1+random.IntN(7)]
				place[random.IntN(len(place))] = storetest.OneOf[byte](random, 0, 1, 2, 5, 0x11, '0', '1', '2', 0xff)
				page, _, err := q.Page(b, q.tokenAfter(place), 100)
				must(t, err)
				if len(page) > len(all) || !slices.EqualFunc(page, all[len(all)-len(page):], func(a, b item) bool { return a.ID == b.ID }) {
					t.Fatalf("the place %q gives %v", place, page)
				}
				lengths[len(page)] = true
			}
			storetest.WantEqual(t, "different pages", len(lengths), len(all)+1)
		}
	})
}

func TestALoopMeetsARecordThatItMovesOnce(t *testing.T) {
	shop := newShop()
	for step, q := range map[int]Query[rankKey, item]{-2: shop.rank.Query, 2: shop.rank.Backward()} {
		s := newStore(t)
		fill(s, shop.Table, 5)
		write(s, func(b drey.Bucket) {
			turns := 0
			for i, err := range q.All(b) {
				turns++
				storetest.WantAtMost(t, "turns", turns, 5)
				i.Rank += step
				must(t, errors.Join(err, shop.Put(b, i)))
			}
			for _, i := range collect(t, q, b) {
				storetest.WantEqual(t, "the rank", i.Rank, int(i.ID)+step)
			}
		})
	}
}

func TestALoopSeesChangesAhead(t *testing.T) {
	shop := newShop()
	for _, all := range []func(drey.Bucket) iter.Seq2[item, error]{shop.All, shop.name.All} {
		s := newStore(t)
		fill(s, shop.Table, 4)
		write(s, func(b drey.Bucket) {
			var seen []item
			for i, err := range all(b) {
				seen = append(seen, i)
				must(t, errors.Join(err, shop.Delete(b, i.ID)))
				if i.ID == 1 {
					must(t, errors.Join(shop.Delete(b, 3), shop.Put(b, numbered(7))))
				}
			}
			wantIDs(t, seen, 1, 2, 4, 7)
		})
	}
}

func TestALoopThatIsCutShortSaysSo(t *testing.T) {
	s, shop := newStore(t), newShop()
	fill(s, shop.Table, 4)
	for want, cut := range map[error]func(drey.Tx){
		drey.ErrTxDone:         drey.Tx.Rollback,
		drey.ErrBucketNotFound: func(tx drey.Tx) { must(t, tx.DeleteBucket("items")) },
		ErrNotBuilt:            func(tx drey.Tx) { must(t, shop.DropIndex(tx.Root(), "name")) },
	} {
		tx := s.MustBegin(drey.Write)
		var errs []error
		for _, err := range shop.name.All(tx.Root()) {
			errs = append(errs, err)
			if err == nil {
				cut(tx)
			}
		}
		tx.Rollback()
		storetest.WantEqual(t, "turns", len(errs), 2)
		wantError(t, errs[1], want)
	}
}

func TestReadsDecodeOnlyWhatTheyReturn(t *testing.T) {
	s, name, codec, decoded := newStore(t), nameIndex().Unique(), jsonCodec[item](), 0
	fill(s, items(name, Codec[item]{codec.Encode, func(data []byte, i *item) error {
		decoded++
		return codec.Decode(data, i)
	}}), 100)
	storetest.WantEqual(t, "records decoded by new writes", decoded, 100)
	s.MustView(func(tx drey.Tx) {
		decoded = 0
		_, _, err := name.From("n5").Page(tx.Root(), "", 10)
		must(t, errors.Join(err, storetest.ErrorOf(name.Count(tx.Root())), storetest.ErrorOf(name.Get(tx.Root(), "n7"))))
		storetest.WantEqual(t, "records decoded by reads", decoded, 11)
	})
}
