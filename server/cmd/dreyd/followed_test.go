package main

import (
	"testing"

	"github.com/dreydb/drey"
)

func TestTheStoreOfARunningServerCanBeFollowed(t *testing.T) {
	t.Parallel()
	server := startLone(t)
	c := dial(t, nil, server.address)
	put(t, c, "k", "before")
	db, err := drey.Open(server.dir, &drey.Options{Follow: true})
	must(t, err)
	defer db.Close()
	put(t, c, "k", "after")
	must(t, db.Sync())
	value, err := db.Get([]byte("k"))
	must(t, err)
	if string(value) != "after" {
		t.Errorf("the follower has %q", value)
	}
}
