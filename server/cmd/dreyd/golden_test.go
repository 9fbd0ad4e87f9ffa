package main

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dreydb/drey/server/client"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

var writeGolden = flag.String("write-golden", "", "write a member's folder to testdata/golden under this `name`")

const goldenMembers = "testdata/golden"

var (
	inSnapshot = bytes.Repeat([]byte("snapshot "), 400)
	goldenPut  = &dreyv1.PutRequest{Key: []byte("once"), Value: []byte("first"), Id: &dreyv1.WriteId{Lane: bytes.Repeat([]byte{7}, 16), Sequence: 1}}
)

func TestWriteGolden(t *testing.T) {
	if *writeGolden == "" {
		t.Skip("needs -write-golden")
	}
	c, ctx := startCluster(t, 1, "--snapshot-after", "2KiB"), within(t, patience)
	only, all := c.members[0], c.dial()
	put(t, all, "early", string(inSnapshot))
	eventually(t, "there is a snapshot", func() bool {
		finished, _ := filepath.Glob(filepath.Join(only.dir, "snapshots", "*[0-9]"))
		return len(finished) > 0
	})
	must(t, all.PutTTL(ctx, []byte("lasting"), []byte("yes"), 99*365*24*time.Hour))
	_, err := only.store.Put(ctx, goldenPut)
	must(t, err)
	put(t, all, "once", "second")
	only.stop()
	must(t, os.CopyFS(filepath.Join(goldenMembers, *writeGolden), os.DirFS(only.dir))) // refuses to overwrite
}

func TestGoldenMembersStart(t *testing.T) {
	t.Parallel()
	folders, err := os.ReadDir(goldenMembers)
	if must(t, err); len(folders) == 0 {
		t.Fatal("there is no golden member")
	}
	for _, folder := range folders {
		// Without its data, the member must rebuild it from the snapshot and the log.
		for _, lost := range []string{"nothing", "data"} {
			t.Run(folder.Name()+"/lost "+lost, func(t *testing.T) {
				c := newCluster(t, 1)
				only := c.members[0]
				must(t, os.CopyFS(only.dir, os.DirFS(filepath.Join(goldenMembers, folder.Name()))))
				must(t, os.RemoveAll(filepath.Join(only.dir, lost)))
				checkGoldenMember(t, only, c.start().dial())
			})
		}
	}
}

func checkGoldenMember(t *testing.T, only *member, all *client.Client) {
	ctx := within(t, patience)
	wantValue(t, all, "early", string(inSnapshot))
	wantValue(t, all, "lasting", "yes")
	// Its receipt keeps a repeat of the first write from undoing the second.
	id := &dreyv1.WriteId{Lane: goldenPut.GetId().GetLane(), Sequence: 1, Repeat: true}
	_, err := only.store.Put(ctx, &dreyv1.PutRequest{Key: goldenPut.GetKey(), Value: goldenPut.GetValue(), Id: id})
	must(t, err)
	wantValue(t, all, "once", "second")
	put(t, all, "new", "value")
	wantValue(t, all, "new", "value")
}
