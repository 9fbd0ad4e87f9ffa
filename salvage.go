package drey

import (
	"context"
	"errors"

	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/salvage"
)

// Salvage copies all that can be read of the damaged store in the folder from
// into a new store in the folder to, and returns what it could not copy. It
// never changes from, which no program may have open for writing. Of opts it
// uses Memory, Now, Compression, and the key, which then opens both stores.
// Besides Memory, it takes a little for each bucket and each damaged spot.
//
// Damage is no error, except to the manifest: without that, no other file can
// be understood, and Salvage fails with [ErrCorrupt]. Nor can it tell that the log
// of a store that was not closed has lost its end without a trace. If it fails or
// is interrupted, to does not open, and Salvage may be run again.
func Salvage(ctx context.Context, from, to string, opts *Options) ([]Damage, error) {
	if from == "" || to == "" {
		return nil, errors.New("drey: Salvage needs two folders: the damaged store's, and a new one")
	}
	source, config, err := configure(from, opts)
	if err != nil {
		return nil, err
	}
	target, _, err := configure(to, opts)
	if err != nil {
		return nil, err
	}
	found, err := engine.Salvage(ctx, source, target, config)
	var damage []Damage
	for _, d := range found {
		damage = append(damage, Damage{Kind: DamageKind(d.Kind), Bucket: d.Bucket, Range: Range{d.Start, d.End}, File: d.File, Err: d.Err})
	}
	return damage, err
}

// Damage is a way in which a salvaged store may differ from the original.
// Whatever no Damage covers is exactly as it was.
type Damage struct {
	Kind DamageKind
	// Bucket is the path from the root, in the new store.
	Bucket []string
	// Range is the keys in Bucket, for KeysLost and KeysStale.
	Range Range
	// File is the path of the damaged file, and Err what is wrong with it.
	// BucketRenamed has neither.
	File string
	Err  error
}

// DamageKind says what a [Damage] means for the data.
type DamageKind int

// The kinds of damage.
const (
	// KeysLost means that keys in the range may be missing. No value is wrong
	// for it.
	KeysLost = DamageKind(salvage.KeysLost)
	// KeysStale means that keys in the range may be missing, may hold older
	// values, or may be back after having been deleted.
	KeysStale = DamageKind(salvage.KeysStale)
	// CommitsLost means that recent commits are missing from the log. They may
	// have changed any key or bucket. Later commits were kept.
	CommitsLost = DamageKind(salvage.CommitsLost)
	// BucketsStale means that buckets may have older names, places or sequences,
	// may be missing if they have no keys left, or may be back, empty.
	BucketsStale = DamageKind(salvage.BucketsStale)
	// BucketRenamed means that the bucket had lost its name, and was given one
	// in a child of the root that is called "lost+found".
	BucketRenamed = DamageKind(salvage.BucketRenamed)
)
