package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/snapshot"
	"go.uber.org/zap"
)

// manyKeys is more than etcd puts in one commit, or defragments in one.
const manyKeys = 12_000

func TestEachBuildUsesItsOwnStore(t *testing.T) {
	onBoth(t, func(s scenario) {
		m, _ := s.startAlone(1)
		info, err := os.Stat(m.database())
		s.must(err)
		if info.IsDir() != (s.build == built.drey) {
			s.Errorf("the database has the mode %v", info.Mode())
		}
	})
}

func TestDefragment(t *testing.T) {
	onBoth(t, func(s scenario) {
		m, data := s.startAlone(manyKeys)
		s.must(data.putAll(s.ctx, m.client))
		full := s.size(m)
		s.must(compact(s.ctx, m.client))
		hash := s.hash(m)
		s.defragment(m)
		if size := s.size(m); size >= full || s.hash(m) != hash {
			s.Errorf("the size went from %d to %d, and the hash from %d to %d", full, size, hash, s.hash(m))
		}
		s.must(data.readAll(s.ctx, m.client))

		load := s.startLoad(m, data)
		s.defragment(m)
		s.must(load.finish())
		s.restart(m)
		s.must(data.readAll(s.ctx, m.client))

		s.must(m.stop())
		_, err := s.etcdutl("defrag", "--data-dir", m.dataDir())
		s.must(err)
		s.must(start(s.ctx, m))
		s.must(data.readAll(s.ctx, m.client))
		s.wantNothingLeftOver(m)
	})
}

func TestSnapshotSaveAndRestore(t *testing.T) {
	onBoth(t, func(s scenario) {
		m, data := s.startAlone(manyKeys)
		lease, err := m.client.Grant(s.ctx, 3600)
		s.must(err)
		_, err = m.client.Put(s.ctx, "/leased", "held", clientv3.WithLease(lease.ID))
		s.must(err)
		hash := s.hash(m)
		saved := filepath.Join(s.TempDir(), "snapshot.db")
		_, err = snapshot.SaveWithVersion(s.ctx, zap.NewNop(), m.clientConfig(), saved) // as etcdctl does
		s.must(err)
		s.must(m.stop())

		printed, err := s.etcdutl("snapshot", "status", "--write-out", "json", saved)
		s.must(err)
		var status struct{ TotalKey int }
		s.must(json.Unmarshal([]byte(printed), &status))
		if status.TotalKey != manyKeys+1 {
			s.Errorf("the status is %s", printed)
		}

		restored := s.newCluster(1)[0]
		s.must(s.restore(restored, saved))
		s.must(start(s.ctx, restored))
		s.must(data.readAll(s.ctx, restored.client))
		if got := s.hash(restored); got != hash {
			s.Errorf("the hash is %d, want %d", got, hash)
		}
		alive, err := restored.client.TimeToLive(s.ctx, lease.ID, clientv3.WithAttachedKeys())
		s.must(err)
		if alive.TTL <= 0 || len(alive.Keys) != 1 {
			s.Errorf("the lease has %d seconds and the keys %q", alive.TTL, alive.Keys)
		}
		s.must(data.putAll(s.ctx, restored.client))
		s.restart(restored)
		s.must(data.readAll(s.ctx, restored.client))
		s.wantNothingLeftOver(restored)

		bytes, err := os.ReadFile(saved)
		s.must(err)
		bytes[len(bytes)/2] ^= 1
		s.must(os.WriteFile(saved, bytes, 0o600))
		if err := s.restore(s.newCluster(1)[0], saved); err == nil || !strings.Contains(err.Error(), "expected sha256") {
			s.Errorf("restoring an altered snapshot gave %v", err)
		}
	})
}

func TestKill(t *testing.T) {
	onBoth(t, func(s scenario) {
		// With frequent Raft snapshots etcd replays little, so the rest must be in the database.
		m, data := s.startAlone(manyKeys, "--snapshot-count", "200")
		for _, puts := range []int64{300, 1000, 3000} {
			load := s.startLoad(m, data)
			s.await("puts", func() bool { return load.acknowledged.Load() >= puts })
			s.killAndRecover(m, load)
		}
	})
}

func TestKillInDefragment(t *testing.T) {
	onBoth(t, func(s scenario) {
		m, data := s.startAlone(manyKeys)
		// A defragment may finish before the kill. Its copy is left only if it has not.
		for attempt := 0; len(s.leftOver(m)) == 0; attempt++ {
			if attempt == 10 {
				s.Fatal("no kill has interrupted a defragment")
			}
			load, client, ended := s.startLoad(m, data), m.client, make(chan error, 1)
			go func() {
				_, err := client.Defragment(load.ctx, m.clientURL)
				ended <- err
			}()
			s.await("the copy", func() bool { return len(s.leftOver(m)) > 0 || len(ended) > 0 })
			s.killAndRecover(m, load)
			<-ended
		}
		s.defragment(m)
		s.must(data.readAll(s.ctx, m.client))
	})
}

func TestALaggingMemberCatchesUpFromTheLeadersSnapshot(t *testing.T) {
	onBoth(t, func(s scenario) {
		members := s.newCluster(3, "--snapshot-count", "20", "--snapshot-catchup-entries", "10")
		s.must(start(s.ctx, members...))
		data := newDataset(manyKeys)
		s.must(data.putAll(s.ctx, members[0].client))
		follower := slices.IndexFunc(members, func(m *member) bool {
			status, err := m.client.Status(s.ctx, m.clientURL)
			s.must(err)
			return status.Leader != status.Header.MemberId
		})
		lagging, other := members[follower], members[(follower+1)%3]

		lagging.kill()
		s.must(data.putAll(s.ctx, other.client))
		s.must(start(s.ctx, lagging))
		s.must(data.readAll(s.ctx, lagging.client))
		s.await("the snapshot to replace the database", func() bool {
			log := lagging.log()
			return strings.Contains(log, `"applied snapshot"`) && strings.Contains(log, `"closed old backend file"`)
		})
		s.must(data.putAll(s.ctx, lagging.client))
		s.restart(lagging)
		s.wantNothingLeftOver(lagging)
		for _, m := range members {
			s.must(data.readAll(s.ctx, m.client))
			if got, want := s.hash(m), s.hash(members[0]); got != want {
				s.Errorf("%s has the hash %d, want %d", m.name, got, want)
			}
		}
	})
}

func TestAFullQuotaRaisesTheAlarmUntilSpaceIsFreed(t *testing.T) {
	onBoth(t, func(s scenario) {
		m, data := s.startAlone(1000, "--quota-backend-bytes", "4000000")
		ballast := strings.Repeat(value(0, 0), 200)
		var err error
		for err == nil {
			_, err = m.client.Put(s.ctx, "/ballast", ballast)
		}
		if !errors.Is(err, rpctypes.ErrNoSpace) {
			s.Fatal(err)
		}
		s.must(compact(s.ctx, m.client))
		s.defragment(m)
		_, err = m.client.AlarmDisarm(s.ctx, &clientv3.AlarmMember{})
		s.must(err)
		s.must(data.putAll(s.ctx, m.client))
		s.must(data.readAll(s.ctx, m.client))
	})
}

func (s scenario) restore(m *member, snapshot string) error {
	_, err := s.etcdutl(append([]string{"snapshot", "restore", snapshot}, m.identity()...)...)
	return err
}

// leftOver lists what is beside the database, other than Raft's snapshots.
func (s scenario) leftOver(m *member) (names []string) {
	entries, err := os.ReadDir(filepath.Dir(m.database()))
	s.must(err)
	for _, entry := range entries {
		if name := entry.Name(); name != filepath.Base(m.database()) && filepath.Ext(name) != ".snap" {
			names = append(names, name)
		}
	}
	return names
}

func (s scenario) wantNothingLeftOver(m *member) {
	s.Helper()
	if names := s.leftOver(m); len(names) > 0 {
		s.Errorf("beside the database are %q", names)
	}
}

// A load is clients that put and read, each with keys of its own.
type load struct {
	data         *dataset
	ctx          context.Context
	cancel       context.CancelFunc
	acknowledged atomic.Int64
	finishing    atomic.Bool
	ended        chan error
	putting      [8]int // the key that each client put last
}

// startLoad returns once the load is under way.
func (s scenario) startLoad(m *member, data *dataset) *load {
	l, client := &load{data: data, ended: make(chan error, 1)}, m.client
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	s.Cleanup(l.cancel)
	clients := len(l.putting)
	go func() {
		l.ended <- inParallel(clients, clients, func(own int) error {
			for n := own; !l.finishing.Load(); n += clients {
				index := data.nth(n % (len(data.order) / clients * clients))
				l.putting[own] = index
				if err := errors.Join(data.put(l.ctx, client, index), data.read(l.ctx, client, index, 1)); err != nil {
					return err
				}
				l.acknowledged.Add(1)
			}
			return nil
		})
	}()
	s.await("the load", func() bool { return l.acknowledged.Load() > 0 || len(l.ended) > 0 })
	return l
}

func (l *load) finish() error {
	l.finishing.Store(true)
	return <-l.ended
}

// killAndRecover kills a member under load, and starts it again. It must have
// every put that it acknowledged, and may have those that were under way.
func (s scenario) killAndRecover(m *member, l *load) {
	s.Helper()
	if len(l.ended) > 0 {
		s.Fatalf("the load ended before the kill: %v", l.finish())
	}
	m.kill()
	l.cancel()
	_ = l.finish() // The kill has failed every client.
	s.must(start(s.ctx, m))
	for _, index := range l.putting {
		found, err := m.client.Get(s.ctx, key(index))
		s.must(err)
		s.must(verify(found.Kvs, index, 1))
		version := found.Kvs[0].Version
		l.data.versions[index].CompareAndSwap(version-1, version)
	}
	s.must(l.data.readAll(s.ctx, m.client))
}
