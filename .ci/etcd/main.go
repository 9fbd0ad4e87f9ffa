// Command etcd measures the etcd server on Drey beside the same etcd on bbolt:
//
//	go run -C .ci/etcd -trimpath .
//
// Its tests run etcd's own tests, and the server's maintenance, on both. etcd
// comes from the module cache, at the version in go.mod, and is built in a
// temporary folder with the edits in build.go. It needs a Unix system.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"syscall"
)

func main() {
	log.SetFlags(0)
	var p plan
	flag.IntVar(&p.keys, "keys", 100_000, "how many keys the servers hold")
	flag.IntVar(&p.rounds, "rounds", 30, "rounds of each row; compaction gets a sixth as many")
	flag.TextVar(&p.only, "run", regexp.MustCompile(""), "measure only the rows that match this `pattern`")
	flag.Parse()
	if p.keys < longRange || p.rounds < 1 || flag.NArg() > 0 {
		log.Fatalf("give only flags, with -keys at least %d and -rounds at least 1", longRange)
	}
	if err := run(p); err != nil {
		log.Fatal(err)
	}
}

func run(p plan) error {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	folder, err := os.MkdirTemp("", "drey-etcd-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	built, err := buildBoth(ctx, folder)
	if err != nil {
		return fmt.Errorf("building etcd: %w", err)
	}
	return measure(ctx, built, folder, p, os.Stdout)
}
