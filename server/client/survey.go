package client

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/dreydb/drey/server/internal/security"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

const (
	// A client in use asks all servers how things stand this often, and also
	// after a failure, but no more often than minSurveyGap.
	surveyPeriod = 500 * time.Millisecond
	minSurveyGap = 25 * time.Millisecond
	// Once the leader has answered a survey, the rest get only stragglerTimeout.
	surveyTimeout    = time.Second
	stragglerTimeout = 100 * time.Millisecond
	// crowdingBytes of writes under way may keep a survey from being answered in time.
	crowdingBytes = 64 << 10
)

func (p *pool) askForSurvey() {
	select {
	case p.doubt <- struct{}{}:
	default:
	}
}

func (p *pool) keepSurveying() {
	for tick := time.Tick(surveyPeriod); p.open.Err() == nil; {
		if known := len(p.servers); p.survey() > known {
			continue // to hear from those that it has just learned of
		}
		for due := false; !due && pause(p.open, minSurveyGap); {
			select {
			case p.roster <- slices.Clone(p.servers):
			case <-p.doubt:
				due = true
			case <-tick:
				due = p.used.Swap(false) || p.calls.Load() > 0
			case <-p.open.Done():
			}
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// answer is what one server says of the cluster.
type answer struct {
	*server
	list *dreyv1.ListMembersResponse // nil if it gave none
	err  error
}

// leads is also true of a server that runs alone.
func (a answer) leads() bool { return a.list != nil && a.list.GetLeader() == a.list.GetSelf() }

// rank is higher for a server that is more likely to get a call done.
func (a answer) rank() uint64 {
	switch {
	case a.list == nil && slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled}, status.Code(a.err)):
		return 0
	case a.list == nil:
		return 1 // its refusal is at least worth hearing
	case a.leads():
		return 4 + 2*a.list.GetTerm()
	case a.list.GetLeader() != "":
		return 3 + 2*a.list.GetTerm()
	}
	return 2
}

// survey asks every server, sets the routes, and returns how many it then knows.
func (p *pool) survey() int {
	answers := p.askAll()
	best := slices.MaxFunc(answers, func(a, b answer) int { return cmp.Compare(a.rank(), b.rank()) })
	p.settled.Store(best.leads())
	if best.rank() == 0 {
		return len(p.servers)
	}
	p.alone.Store(len(answers) == 1 && best.list != nil && best.list.GetSelf() == "")
	nearest := best
	if i := slices.IndexFunc(answers, func(a answer) bool { return a.list != nil }); i >= 0 {
		nearest = answers[i]
	}
	// On a slow link a survey waits behind the writes, and their server seems
	// silent. Leaving it for a follower would only start them over.
	if best.leads() || p.sending.Load() < crowdingBytes {
		reroute(&p.leader, best.server)
	}
	reroute(&p.nearest, nearest.server)
	p.learn(best)
	return len(p.servers)
}

// askAll returns an answer for each server, in their order.
func (p *pool) askAll() []answer {
	ctx, cancel := context.WithTimeout(p.open, surveyTimeout)
	defer cancel()
	answers := make([]answer, len(p.servers))
	var all sync.WaitGroup
	for i, s := range p.servers {
		all.Go(func() {
			list, err := s.cluster.ListMembers(ctx, &dreyv1.ListMembersRequest{Stale: true})
			if err == nil && s.member != "" && list.GetSelf() != s.member {
				list, err = nil, status.Error(codes.Unavailable, "another server has that member's address")
			}
			answers[i] = (answer{s, list, err})
			if answers[i].leads() && list.GetSelf() != "" {
				time.AfterFunc(stragglerTimeout, cancel)
			}
		})
	}
	all.Wait()
	return answers
}

func reroute(in *atomic.Pointer[route], to *server) {
	if old := in.Load(); old.server != to {
		in.Store(newRoute(to))
		old.abandon()
	}
}

// learn adds the members that an answer names and, if it is the leader's, drops
// the learned ones that it does not.
func (p *pool) learn(from answer) {
	for _, member := range from.list.GetMembers() {
		address := member.GetClientAddress()
		// Another machine's loopback is not this one's.
		if p.options.allow(address) == nil && (security.IsLoopback(from.address) || !security.IsLoopback(address)) && member.GetName() != from.list.GetSelf() {
			_ = p.add(address, member.GetName()) // then the client does without it
		}
	}
	if !from.leads() {
		return
	}
	p.servers = slices.DeleteFunc(p.servers, func(s *server) bool {
		gone := s.member != "" && s != p.leader.Load().server && s != p.nearest.Load().server &&
			!slices.ContainsFunc(from.list.GetMembers(), func(m *dreyv1.Member) bool {
				return m.GetName() == s.member && cmp.Or(m.GetClientAddress(), s.address) == s.address
			})
		if gone {
			s.conn.Close()
		}
		return gone
	})
}
