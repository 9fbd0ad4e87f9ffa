package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

var built builds

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "drey-etcd-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	built, err = buildBoth(context.Background(), folder)
	if err != nil {
		log.Panic(err) // Unlike Fatal, this removes the folder.
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A scenario is a test of the servers of one build.
type scenario struct {
	*testing.T
	ctx   context.Context // has a deadline, since a client waits for a dead server
	build build
}

// onBoth runs a scenario on bbolt too, which shows that it asks only what etcd does there.
func onBoth(t *testing.T, test func(s scenario)) {
	for _, b := range built.both() {
		t.Run(b.store, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
			defer cancel()
			test(scenario{t, ctx, b})
		})
	}
}

func (s scenario) must(err error) {
	s.Helper()
	must(s.T, err)
}

// newCluster returns members that are killed when the test ends, and that must
// never log a failure.
func (s scenario) newCluster(size int, flags ...string) []*member {
	members, err := newCluster(s.build, s.TempDir(), size, flags...)
	s.must(err)
	s.Cleanup(func() {
		for _, m := range members {
			m.kill()
			for line := range strings.Lines(m.log()) {
				if isFailure(line) {
					s.Errorf("%s logged: %s", m.name, line)
				}
			}
			if s.Failed() {
				s.Logf("the log of %s ends:\n%s", m.name, m.logTail())
			}
		}
	})
	return members
}

// isFailure reports whether a line of the log tells of a crash, or of an error in the store.
func isFailure(line string) bool {
	has := func(text string) bool { return strings.Contains(line, text) }
	return has(`"level":"panic"`) || has(`"level":"fatal"`) || has(`"level":"error"`) && has(`"logger":"bbolt"`) ||
		strings.HasPrefix(line, "panic:") || strings.HasPrefix(line, "fatal error:")
}

// startAlone starts a cluster of one, and puts so many keys.
func (s scenario) startAlone(keys int, flags ...string) (*member, *dataset) {
	m, data := s.newCluster(1, flags...)[0], newDataset(keys)
	s.must(start(s.ctx, m))
	s.must(data.putAll(s.ctx, m.client))
	return m, data
}

func (s scenario) restart(m *member) {
	s.Helper()
	s.must(m.stop())
	s.must(start(s.ctx, m))
}

func (s scenario) etcdutl(args ...string) (string, error) {
	command := exec.CommandContext(s.ctx, s.build.tool(), args...)
	command.Env = environment()
	return output(command)
}

// hash is etcd's own hash of every revision that a member has.
func (s scenario) hash(m *member) uint32 {
	s.Helper()
	response, err := m.client.HashKV(s.ctx, m.clientURL, 0)
	s.must(err)
	return response.Hash
}

// size is the size of the database, as etcd reports it and holds it to its quota.
func (s scenario) size(m *member) int64 {
	s.Helper()
	status, err := m.client.Status(s.ctx, m.clientURL)
	s.must(err)
	return status.DbSize
}

func (s scenario) defragment(m *member) {
	s.Helper()
	_, err := m.client.Defragment(s.ctx, m.clientURL)
	s.must(err)
}

func (s scenario) await(what string, happened func() bool) {
	s.Helper()
	for !happened() {
		if s.ctx.Err() != nil {
			s.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(2 * time.Millisecond)
	}
}
