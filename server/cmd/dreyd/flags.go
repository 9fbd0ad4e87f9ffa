package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/cli"
	"github.com/dreydb/drey/server/internal/cluster"
	"github.com/dreydb/drey/server/internal/guard"
	"github.com/dreydb/drey/server/internal/security"
)

const defaultAddress = "127.0.0.1:7070"

// settings is a command line that has been checked.
type settings struct {
	dir, listen, metrics string
	store                drey.Options
	limits               guard.Limits
	policy               *security.Policy
	logger               *slog.Logger
	member               cluster.Config // has no Name if the server runs alone
}

// flags is a command line as it was given.
type flags struct {
	settings
	files             security.Files
	insecure, logJSON bool
	logLevel          slog.Level
	peers             string
	key               cli.KeySource
}

func (f *flags) declare(set *pflag.FlagSet) {
	set.SortFlags = false
	set.StringVar(&f.dir, "dir", "", "the `folder` of the store, which is created if need be")
	set.StringVar(&f.listen, "listen", defaultAddress, "the `address` for clients")
	set.StringVar(&f.metrics, "metrics", "", "the `address` for Prometheus, at /metrics")

	f.member.SnapshotBytes = 64 << 20
	set.StringVar(&f.member.Name, "node", "", "this member's `name` in --peers")
	set.StringVar(&f.peers, "peers", "", "all `members`, as NAME=HOST:PORT,NAME=HOST:PORT,...")
	set.StringVar(&f.member.PeerListen, "peer-listen", "", "the `address` to listen on for members, if not the one in --peers")
	set.StringVar(&f.member.ClientAddress, "advertise", "", "the `address` to send clients to, if not --listen")
	set.DurationVar(&f.member.ElectionTimeout, "election-timeout", time.Second, "how long a leader may be silent")
	set.Var((*cli.Size)(&f.member.SnapshotBytes), "snapshot-after", "the least log that makes a snapshot due")

	declareSecurity(set, &f.files, &f.insecure)
	set.StringVar(&f.files.ClientCA, "tls-client-ca", "", "let in only those with a certificate from the authority in this `file`")

	f.limits, f.store.Memory = guard.DefaultLimits, 128<<20
	set.Int64Var(&f.limits.Connections, "max-connections", f.limits.Connections, "the limit on clients' connections")
	set.Int64Var(&f.limits.Calls, "max-calls", f.limits.Calls, "the limit on calls in flight, besides streams")
	set.Int64Var(&f.limits.Streams, "max-streams", f.limits.Streams, "the limit on scans, watches, feeds and backups in flight")
	set.Var((*cli.Size)(&f.limits.Bytes), "max-bytes", "the limit on the bytes of messages in flight")
	set.DurationVar(&f.limits.Stall, "stall-timeout", f.limits.Stall, "how long a client may take over a message")

	set.Var((*cli.Size)(&f.store.Memory), "memory", "the ceiling on a store's memory; a member has two stores")
	set.Var((*cli.Compression)(&f.store.Compression), "compression", "the `level` for what is written: none, fast or best")
	f.key = cli.KeySource{Flag: "key-file", Variable: "DREY_KEY"}
	set.Var(&f.key, f.key.Flag, "the `file` with the store's encryption key, or else DREY_KEY_FILE or DREY_KEY")
	set.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	set.BoolVar(&f.logJSON, "log-json", false, "log one JSON object to a line")
}

// declareSecurity declares the flags that the server shares with its commands.
func declareSecurity(set *pflag.FlagSet, files *security.Files, insecure *bool) {
	set.BoolVar(insecure, "insecure", false, "allow addresses beyond loopback without TLS and authentication")
	set.StringVar(&files.Token, "token-file", "", "the `file` with the token, or else DREY_TOKEN_FILE or DREY_TOKEN")
	set.StringVar(&files.Cert, "tls-cert", "", "the `file` with the certificate to present")
	set.StringVar(&files.Key, "tls-key", "", "the `file` with its private key")
	set.StringVar(&files.CA, "tls-ca", "", "the `file` with the authority that signs the servers' certificates")
}

func (f *flags) check(ctx context.Context, set *pflag.FlagSet) (*settings, error) {
	if f.dir == "" {
		return nil, errors.New("--dir is needed, to say where the store lies; --help lists the flags")
	}
	const most = 1 << 30
	if l := f.limits; min(l.Connections, l.Calls, l.Streams, l.Bytes, int64(l.Stall)) <= 0 || max(l.Calls, l.Streams) > most || l.Bytes > most*most {
		return nil, errors.New("each --max flag, and --stall-timeout, must be above zero and within reason")
	}
	options := &slog.HandlerOptions{Level: f.logLevel}
	f.logger = slog.New(slog.NewTextHandler(os.Stderr, options))
	if f.logJSON {
		f.logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	if err := f.checkStore(ctx); err != nil {
		return nil, err
	}
	if err := f.checkSecurity(); err != nil {
		return nil, err
	}
	return &f.settings, f.checkMember(set)
}

func (f *flags) checkStore(ctx context.Context) (err error) {
	f.store.Logger = f.logger
	f.store.EncryptionKey, err = cli.LoadKey(ctx, f.key, os.LookupEnv, cli.ParseKey)
	return err
}

func (f *flags) checkSecurity() (err error) {
	f.policy, err = f.files.Load()
	if err != nil {
		return err
	}
	if f.policy.Client != nil && f.policy.Server == nil {
		return errors.New("--tls-ca and --tls-client-ca need --tls-cert and --tls-key")
	}
	f.policy.Insecure = f.insecure
	if err := f.policy.Allow(f.listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if err := f.policy.Allow(cmp.Or(f.metrics, f.listen)); err != nil {
		return fmt.Errorf("--metrics: %w", err)
	}
	return nil
}

func (f *flags) checkMember(set *pflag.FlagSet) (err error) {
	m := &f.member
	if m.Name == "" || f.peers == "" {
		for _, name := range []string{"node", "peers", "peer-listen", "advertise", "election-timeout", "snapshot-after"} {
			if set.Changed(name) {
				return fmt.Errorf("--%s is for a member of a cluster, which needs both --node and --peers", name)
			}
		}
		return nil
	}
	m.Peers, err = cluster.ParsePeers(f.peers, f.policy)
	if err != nil {
		return fmt.Errorf("--peers: %w", err)
	}
	m.Dir, m.Policy, m.Store, m.Logger, m.ForwardedBytes = f.dir, f.policy, f.store, f.logger, f.limits.Bytes
	m.PeerListen = cmp.Or(m.PeerListen, m.Peers[m.Name])
	switch {
	case m.Peers[m.Name] == "":
		return fmt.Errorf("--peers must name this member too, as %s=HOST:PORT", m.Name)
	case m.ElectionTimeout < 50*time.Millisecond || m.ElectionTimeout > time.Hour:
		return errors.New("--election-timeout must be from 50ms to 1h")
	case m.SnapshotBytes == 0:
		return errors.New("--snapshot-after must be above zero")
	}
	if err := security.CheckAddress(cmp.Or(m.ClientAddress, f.listen)); err != nil {
		return fmt.Errorf("--advertise: %w", err)
	}
	if err := f.policy.Allow(m.PeerListen); err != nil {
		return fmt.Errorf("--peer-listen: %w", err)
	}
	return nil
}
