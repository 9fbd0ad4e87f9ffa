package storetest

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/dreydb/drey"
)

// A Place is a key in a bucket, or with no key the bucket itself.
type Place struct{ Bucket, Key string }

// State has each key's expiry and value, and each bucket's sequence.
type State map[Place]string

// StateOf reads everything that a transaction sees.
func StateOf(t *testing.T, tx drey.Tx) State {
	t.Helper()
	state := State{}
	var walk func(b drey.Bucket, path []string)
	walk = func(b drey.Bucket, path []string) {
		name := strings.Join(path, "/")
		state[Place{Bucket: name}] = fmt.Sprint(Need(b.Sequence())(t))
		for key, value := range b.Scan(All) {
			state[Place{name, string(key)}] = fmt.Sprint(Need(b.Expiry(key))(t).UnixMilli(), " ", string(value))
		}
		for _, child := range ChildNames(b) {
			walk(Need(b.Bucket(child))(t), append(slices.Clip(path), child))
		}
	}
	walk(tx.Root(), nil)
	return state
}

// Differences returns the places where two states disagree.
func (s State) Differences(other State) (places []Place) {
	all := maps.Clone(s)
	maps.Copy(all, other)
	for place := range all {
		if s[place] != other[place] {
			places = append(places, place)
		}
	}
	return places
}

// Dump returns a store's stream, as Tx.WriteTo writes it.
func Dump(t *testing.T, db *drey.DB) []byte {
	t.Helper()
	var out bytes.Buffer
	Must(t, db.View(func(tx drey.Tx) error {
		written, err := tx.WriteTo(&out)
		WantEqual(t, "bytes written", written, int64(out.Len()))
		return err
	}))
	return out.Bytes()
}

// Restore replaces a store's content with a stream's.
func Restore(db *drey.DB, stream []byte) error {
	return db.Update(func(tx drey.Tx) error { return tx.Restore(bytes.NewReader(stream)) })
}
