package cluster

import (
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/security"
)

// Config describes one member.
type Config struct {
	Dir  string
	Name string
	// Peers includes the member itself. It overrides the addresses in the log,
	// so each member may reach another by a route of its own.
	Peers Peers
	// PeerListen is where to listen for the others, and ClientAddress where
	// clients are told to come.
	PeerListen, ClientAddress string
	// ElectionTimeout is how long a leader may be silent, or go unanswered.
	ElectionTimeout time.Duration
	// SnapshotBytes is the least log that makes a snapshot due.
	SnapshotBytes int64
	// ForwardedBytes bounds the writes in flight that the others have passed on.
	ForwardedBytes int64

	Policy *security.Policy
	Store  drey.Options
	Logger *slog.Logger
}

// Peers maps the names of members to their addresses.
type Peers map[string]string

// ParsePeers reads NAME=HOST:PORT,NAME=HOST:PORT and so on.
func ParsePeers(text string, policy *security.Policy) (Peers, error) {
	peers := Peers{}
	for peer := range strings.SplitSeq(text, ",") {
		name, address, ok := strings.Cut(strings.TrimSpace(peer), "=")
		if !ok {
			return nil, fmt.Errorf("%q is not a member; write it as NAME=HOST:PORT", peer)
		}
		if err := checkMember(name, address, policy); err != nil {
			return nil, err
		}
		for other, otherAddress := range peers {
			if other == name || otherAddress == address {
				return nil, fmt.Errorf("%s=%s and %s=%s clash; each member needs a name and an address of its own", other, otherAddress, name, address)
			}
		}
		peers[name] = address
	}
	return peers, nil
}

var validName = regexp.MustCompile(`^[\w.-]{1,64}$`)

func checkMember(name, address string, policy *security.Policy) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%.80q is not a member's name: that is 1 to 64 letters, digits, dots, dashes and underscores", name)
	}
	if err := policy.Allow(address); err != nil {
		return err
	}
	if security.IsWildcard(address) || strings.HasSuffix(address, ":0") {
		return fmt.Errorf("the others cannot reach %s at %s; give a host and a port, and use --peer-listen to listen elsewhere", name, address)
	}
	return nil
}

func (p Peers) names() []string { return slices.Sorted(maps.Keys(p)) }

// clusterName returns the name of the cluster that these peers would found.
func (p Peers) clusterName() string { return strings.Join(p.names(), ",") }

// leaderWait is how long to wait for a leader, which is enough for a few elections.
func (c *Config) leaderWait() time.Duration { return max(8*c.ElectionTimeout, 2*time.Second) }
