// Package client talks to dreyd, alone or as a cluster.
//
//	c, err := client.Dial([]string{"127.0.0.1:7070"}, nil)
//	if err != nil {
//		return err
//	}
//	defer c.Close()
//	err = c.Put(ctx, []byte("user/ada"), []byte("Ada Lovelace"))
//
// The client learns the other members from any one, finds the leader, and tries
// again through an election. No write is applied twice: if it cannot find out
// what became of one, the error is [ErrOutcomeUnknown]. After any other error,
// the write was not applied.
//
// The errors of package drey, such as [drey.ErrNotFound], and those of a
// context work with [errors.Is], and the server's code with gRPC's status.Code.
// A call that the servers are too old for gives [errors.ErrUnsupported].
// The caller owns all bytes that are returned.
package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dreydb/drey/server/internal/security"
)

// Options says how to connect. The zero value suits a dreyd without flags.
type Options struct {
	// TLS, unless nil, encrypts every connection, and may hold a client certificate.
	TLS *tls.Config
	// Token is sent with every call.
	Token string
	// Insecure allows sending Token beyond this machine without TLS.
	Insecure bool
	// RetryFor is how long a call whose context has no deadline keeps trying
	// while no server can take it. Zero is 15 seconds.
	RetryFor time.Duration
}

// Client acts on one bucket of a served store. Any number of goroutines may use it.
type Client struct {
	pool  *pool
	path  [][]byte
	stale bool
}

// Dial returns a client for the root bucket. The addresses are --listen
// addresses of one server, or of any of a cluster's members. Nil opts are the
// defaults.
//
// It does not wait for a connection, so the servers need not be up yet.
func Dial(addresses []string, opts *Options) (*Client, error) {
	options := *cmp.Or(opts, new(Options))
	options.RetryFor = cmp.Or(options.RetryFor, 15*time.Second)
	if len(addresses) == 0 {
		return nil, errors.New("client: Dial needs at least one address, such as 127.0.0.1:7070")
	}
	if strings.ContainsFunc(options.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("client: the token must be one word of printable ASCII; trim any line ending")
	}
	for _, address := range addresses {
		if err := options.allow(address); err != nil {
			return nil, fmt.Errorf("client: %w", err)
		}
	}
	p, err := newPool(addresses, options)
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	return &Client{pool: p}, nil
}

func (o *Options) allow(address string) error {
	if err := security.CheckAddress(address); err != nil {
		return err
	}
	if o.Token != "" && o.TLS == nil && !o.Insecure && !security.IsLoopback(address) {
		return fmt.Errorf("the token would go to %s unencrypted; use TLS, or allow that with Insecure", address)
	}
	return nil
}

// Close ends the calls under way, and closes the connections that c shares with
// the clients from [Client.Bucket] and [Client.Stale]. It is safe to call twice.
func (c *Client) Close() error {
	c.pool.close()
	return nil
}

// Bucket returns a client for the bucket at a path below c's. The first put
// creates the bucket.
func (c *Client) Bucket(path ...string) *Client {
	return &Client{pool: c.pool, path: join(c.path, path), stale: c.stale}
}

// Stale returns a client that reads the copy of the first member to answer, in
// the order given to [Dial]. That needs no leader, and may be behind by any amount.
func (c *Client) Stale() *Client { return &Client{pool: c.pool, path: c.path, stale: true} }

func join(path [][]byte, names []string) [][]byte {
	path = slices.Clip(path)
	for _, name := range names {
		path = append(path, []byte(name))
	}
	return path
}
