package golden

import (
	"errors"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/storetest"
	"github.com/dreydb/drey/records"
)

type goldenPart struct {
	ID     int64
	Serial []byte
	Tags   []string
	Weight float64
	Made   time.Time
	Spare  bool
}

// goldenPartKey has the kinds of part that the other keys lack, in both directions.
type goldenPartKey = records.Pair[bool, records.Pair[records.Desc[float64], time.Time]]

var (
	partsBySerial = records.NewIndex("serial", func(p goldenPart) []byte { return p.Serial }).Unique()
	partsByTag    = records.NewMultiIndex("tag", func(p goldenPart) []string { return p.Tags }).Version(3)
	partsByWeight = records.NewIndex("weight", func(p goldenPart) goldenPartKey {
		return records.PairOf(p.Spare, records.PairOf(records.DescOf(p.Weight), p.Made))
	}).Partial(func(p goldenPart) bool { return p.Weight != 0 })
	goldenParts = records.NewAutoTable("parts", func(p *goldenPart) *int64 { return &p.ID }, partsBySerial, partsByTag, partsByWeight)
)

func insertGoldenPart(t *testing.T, tx drey.Tx, i int) {
	storetest.Need(goldenParts.Insert(tx.Root(), goldenPart{
		Serial: []byte{0, byte(i * 7), 0xff}, Tags: []string{"all", fmt.Sprint("tag\x00", i%3)},
		Weight: float64(i%7-3) / 2, Made: time.Date(1500+i*30, 1, 2, 3, 4, 5, i, time.UTC), Spare: i%2 == 0,
	}))(t)
}

var goldenRecords = goldenContent{
	commits: []func(*testing.T, drey.Tx){
		func(t *testing.T, tx drey.Tx) {
			for i := range 30 {
				insertGoldenPart(t, tx, i)
			}
			storetest.Must(t, goldenParts.Put(tx.Root(), goldenPart{ID: -300}))
		},
		func(t *testing.T, tx drey.Tx) {
			storetest.Must(t, errors.Join(
				goldenParts.Delete(tx.Root(), 30), goldenParts.Expire(tx.Root(), 2, goldenExpiry),
				goldenParts.Update(tx.Root(), 3, func(p *goldenPart) error { p.Tags = []string{"changed"}; return nil }),
			))
		},
	},
	read:       readGoldenParts,
	places:     100,
	blockBytes: 1024,
	amend:      func(t *testing.T, tx drey.Tx) { insertGoldenPart(t, tx, 77) },
}

func readGoldenParts(t *testing.T, tx drey.Tx) storetest.State {
	b, state := tx.Root(), storetest.State{}
	storetest.Must(t, goldenParts.Verify(t.Context(), b))
	for order, all := range map[string]iter.Seq2[goldenPart, error]{
		"id": goldenParts.All(b), "serial": partsBySerial.All(b), "tag": partsByTag.All(b), "weight": partsByWeight.All(b),
	} {
		place := 0
		for part, err := range all {
			storetest.Must(t, err)
			state[storetest.Place{Bucket: order, Key: fmt.Sprint(place)}] = fmt.Sprint(part, storetest.Need(goldenParts.Expiry(b, part.ID))(t))
			place++
		}
	}
	return state
}
