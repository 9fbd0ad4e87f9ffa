package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// patience is how long a server gets to start or stop on a busy machine.
const patience = time.Minute

// A member is one etcd server, which listens and connects on loopback only.
type member struct {
	build              build
	name               string
	folder             string // holds its data and its log
	clientURL, peerURL string
	cluster            string // the value of --initial-cluster
	flags              []string

	// These are set while it runs.
	client  *clientv3.Client
	process *os.Process
	exited  chan struct{}
}

// newCluster returns members that have yet to start, with their data in folder.
func newCluster(b build, folder string, size int, flags ...string) ([]*member, error) {
	urls, err := freeURLs(2 * size)
	if err != nil {
		return nil, err
	}
	var members []*member
	var peers []string
	for i := range size {
		name := fmt.Sprint(b.store, i)
		m := &member{build: b, name: name, folder: filepath.Join(folder, name), clientURL: urls[2*i], peerURL: urls[2*i+1], flags: flags}
		if err := os.Mkdir(m.folder, 0o700); err != nil {
			return nil, err
		}
		members, peers = append(members, m), append(peers, name+"="+m.peerURL)
	}
	for _, m := range members {
		m.cluster = strings.Join(peers, ",")
	}
	return members, nil
}

func freeURLs(n int) (urls []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // Holding them all keeps them distinct.
		urls = append(urls, "http://"+listener.Addr().String())
	}
	return urls, nil
}

func (m *member) dataDir() string { return filepath.Join(m.folder, "data") }
func (m *member) logPath() string { return filepath.Join(m.folder, "log") }

// database is the path that etcd gives to bolt.Open.
func (m *member) database() string { return filepath.Join(m.dataDir(), "member", "snap", "db") }

// identity returns the flags that etcd and etcdutl snapshot restore share.
func (m *member) identity() []string {
	return []string{"--name", m.name, "--data-dir", m.dataDir(), "--initial-cluster", m.cluster, "--initial-advertise-peer-urls", m.peerURL}
}

func (m *member) clientConfig() clientv3.Config {
	return clientv3.Config{Endpoints: []string{m.clientURL}, Logger: zap.NewNop()}
}

// start starts the members, and waits until each serves a linearizable read.
// They must be killed even if it fails.
func start(ctx context.Context, members ...*member) error {
	for _, m := range members {
		if err := m.launch(); err != nil {
			return err
		}
	}
	for _, m := range members {
		if err := m.awaitReady(ctx); err != nil {
			return fmt.Errorf("%s has not started: %w\n%s", m.name, err, m.logTail())
		}
	}
	return nil
}

func (m *member) launch() error {
	log, err := os.OpenFile(m.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	args := append(m.identity(), "--listen-peer-urls", m.peerURL, "--listen-client-urls", m.clientURL, "--advertise-client-urls", m.clientURL)
	command := exec.Command(m.build.server(), append(args, m.flags...)...)
	command.Env, command.Stdout, command.Stderr = environment(), log, log
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	m.process, m.exited = command.Process, exited
	go func() {
		_ = command.Wait() // etcd ends by a signal even when all is well.
		close(exited)
	}()
	return nil
}

func (m *member) awaitReady(ctx context.Context) error {
	for deadline := time.Now().Add(patience); ; {
		err := m.connect(ctx)
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-m.exited:
			return errors.New("it has exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// connect uses a new client each time, since one that has failed backs off.
func (m *member) connect(ctx context.Context) error {
	client, err := clientv3.New(m.clientConfig())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if _, err := client.Get(ctx, "ready"); err != nil {
		client.Close()
		return err
	}
	m.client = client
	return nil
}

// kill ends the server at once, if it runs.
func (m *member) kill() {
	if m.process == nil {
		return
	}
	_ = m.process.Kill() // It may have exited.
	<-m.exited
	if m.client != nil {
		m.client.Close()
	}
	m.process, m.client = nil, nil
}

// stop has the server shut down, and closes its database.
func (m *member) stop() error {
	defer m.kill()
	if err := m.process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-m.exited:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("%s has not stopped:\n%s", m.name, m.logTail())
	}
}

func (m *member) log() string {
	text, err := os.ReadFile(m.logPath())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (m *member) logTail() string {
	log := m.log()
	return log[max(0, len(log)-6000):]
}

// diskUse returns the bytes that are allocated to the database, be it a file or a folder.
func (m *member) diskUse() (bytes int64, err error) {
	err = filepath.Walk(m.database(), func(_ string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // Drey has just deleted it.
		}
		if err == nil {
			bytes += 512 * info.Sys().(*syscall.Stat_t).Blocks
		}
		return err
	})
	return bytes, err
}
