package client

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Comparison is the members' hashes of their data at one index of the log.
type Comparison struct {
	Index   uint64
	Members []MemberHash
}

// MemberHash is one member's part in a [Comparison].
type MemberHash struct {
	Name string
	// Hash is nil if the member gave none, and Err then says why. For a member
	// whose dreyd is too old, that is [errors.ErrUnsupported].
	Hash []byte
	Err  error
	// Diverged is whether the alarm is raised for the member after the comparison.
	Diverged bool
}

// CompareMembers has every member hash its data at one index of the log, which
// reads all of that data but holds up no write. The cluster raises an alarm for
// the members that differ from the majority, or for all if there is none, and
// clears it for those that agree with the majority.
//
// Members that differ or give no hash are no error. The error is
// [errors.ErrUnsupported] if every server is too old.
func (c *Client) CompareMembers(ctx context.Context) (Comparison, error) {
	var response *dreyv1.CompareResponse
	err := c.pool.retry(ctx, false, c.pool.atAny(func(ctx context.Context, s *server) (err error) {
		response, err = dreyv1.NewReplicasClient(s.conn).Compare(ctx, new(dreyv1.CompareRequest))
		return err
	}))
	if status.Code(err) == codes.Unimplemented {
		return Comparison{}, failure{status.New(codes.Unimplemented, "no server is new enough to compare; upgrade one"), []error{errors.ErrUnsupported}}
	}
	comparison := Comparison{Index: response.GetIndex()}
	for _, m := range response.GetMembers() {
		member := MemberHash{Name: m.GetName(), Hash: m.GetHash(), Diverged: m.GetDiverged()}
		if m.GetUnsupported() {
			member.Err = fmt.Errorf("%w: %s", errors.ErrUnsupported, m.GetProblem())
		} else if len(m.GetHash()) == 0 {
			member.Err = errors.New(m.GetProblem())
		}
		comparison.Members = append(comparison.Members, member)
	}
	return comparison, c.pool.explain(err)
}
