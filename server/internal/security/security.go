// Package security decides who may use dreyd's ports. One policy covers all of
// them, and the connections that members make to each other.
package security

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/dreydb/drey/server/internal/shortage"
)

// Policy is how connections are protected. The zero value allows only loopback.
type Policy struct {
	// Server and Client are nil without TLS.
	Server, Client *tls.Config
	// Token, unless empty, must come with every call.
	Token string
	// Insecure allows any address without protection.
	Insecure bool
}

// Listen opens a port, if the policy allows its address. It leaves TLS to the caller.
func (p *Policy) Listen(address string) (net.Listener, error) {
	if err := p.Allow(address); err != nil {
		return nil, err
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	// The name localhost was taken on trust.
	if err := p.Allow(resolved.String()); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", resolved.String())
	if err != nil {
		return nil, err
	}
	return shortage.Listener(listener), nil
}

// Allow says why the policy forbids listening on an address, or reaching a
// member there.
func (p *Policy) Allow(address string) error {
	if err := CheckAddress(address); err != nil {
		return err
	}
	authenticates := p.Token != "" || p.Server != nil && p.Server.ClientAuth == tls.RequireAndVerifyClientCert
	if IsLoopback(address) || p.Insecure || p.Server != nil && authenticates {
		return nil
	}
	return fmt.Errorf("%s is not a loopback address, so it needs TLS (--tls-cert and --tls-key) "+
		"and a token (--token-file) or client certificates (--tls-client-ca); --insecure waives that", address)
}

// Accepts reports whether token lets its bearer in.
func (p *Policy) Accepts(token string) bool {
	// Hashed, so that the time taken does not give away the length either.
	want, got := sha256.Sum256([]byte(p.Token)), sha256.Sum256([]byte(token))
	return p.Token == "" || subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

// ErrToken is what a caller without the token is told.
var ErrToken = errors.New(`the token is missing or wrong; send it as "authorization: Bearer TOKEN"`)

// AcceptsHeader is [Policy.Accepts] for the values of an authorization header.
func (p *Policy) AcceptsHeader(values []string) bool {
	if len(values) != 1 {
		return p.Accepts("")
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "bearer") {
		token = ""
	}
	return p.Accepts(token)
}

// CheckAddress checks that address is a host, which may be empty, and a port.
func CheckAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = netip.ParseAddrPort("127.0.0.1:" + port)
	}
	if err != nil {
		return fmt.Errorf("%q is not an address; write it as HOST:PORT, such as 127.0.0.1:7070", address)
	}
	return nil
}

// IsLoopback reports whether a host and port are on this machine by their
// spelling alone.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// IsWildcard reports whether address means every interface, and so no one place.
func IsWildcard(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "" || net.ParseIP(host).IsUnspecified()
}
