// Package service answers the calls of drey.proto from a backend.
package service

import (
	"context"
	"io"
	"time"

	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/fault"
	"github.com/dreydb/drey/server/internal/guard"
	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// Backend is a store, alone or replicated.
type Backend interface {
	// Write commits a checked transaction, and reports whether its conditions held.
	Write(context.Context, *dreyv1.TxnRequest) (succeeded bool, err error)
	// Increment commits a checked increment, and returns the new number.
	Increment(context.Context, *dreyv1.IncrementRequest) (int64, error)
	// CatchUp waits until reads see every write that was acknowledged before the
	// call or, if stale, only checks that there is a copy to read. If reads may
	// still see keys whose time has come, it returns the time by which to tell
	// those, and otherwise the zero time.
	CatchUp(ctx context.Context, stale bool) (now time.Time, err error)
	// AwaitExpiry waits until reads see no key whose time had come at the call.
	AwaitExpiry(context.Context) error
	View(func(drey.Tx) error) error
	Dump(io.Writer) error
	Watch(r drey.Range, bucket ...string) (*drey.Watcher, error)
	// WatchContext returns a context that ends, with the cause, once a watcher that
	// is opened now may miss a write.
	WatchContext() context.Context

	// SetHistory commits a checked period of history.
	SetHistory(context.Context, *dreyv1.SetHistoryRequest) error
	History() (*dreyv1.GetHistoryResponse, error)
	// Feed refuses a start that the history does not have.
	Feed(after uint64) (data.Feed, error)

	// Healthy reports whether calls can be expected to work.
	Healthy() bool

	Members() *dreyv1.ListMembersResponse
	AddMember(context.Context, *dreyv1.AddMemberRequest) error
	RemoveMember(context.Context, *dreyv1.RemoveMemberRequest) error
	Compare(context.Context) (*dreyv1.CompareResponse, error)
}

// Register gives server all of dreyd's services. When serving ends, so do the
// watches and feeds, and the health service says that the server is going.
func Register(serving context.Context, server *guard.Server, backend Backend) {
	keys := &store{backend: backend, serving: serving}
	dreyv1.RegisterStoreServer(server, keys)
	dreyv1.RegisterDataServer(server, keys)
	dreyv1.RegisterHistoryServer(server, &history{backend: backend, serving: serving})
	dreyv1.RegisterClusterServer(server, &members{backend: backend})
	dreyv1.RegisterReplicasServer(server, &replicas{backend: backend})
	reflection.Register(server)

	report := health.NewServer()
	grpc_health_v1.RegisterHealthServer(server, report)
	reportHealth(report, backend)
	go func() {
		defer report.Shutdown()
		for tick := time.Tick(100 * time.Millisecond); ; reportHealth(report, backend) {
			select {
			case <-tick:
			case <-serving.Done():
				return
			}
		}
	}()
}

func reportHealth(report *health.Server, backend Backend) {
	state := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if backend.Healthy() {
		state = grpc_health_v1.HealthCheckResponse_SERVING
	}
	report.SetServingStatus("", state)
	services := dreyv1.File_drey_v1_drey_proto.Services()
	for i := range services.Len() {
		report.SetServingStatus(string(services.Get(i).FullName()), state)
	}
}

type members struct {
	dreyv1.UnimplementedClusterServer
	backend Backend
}

func (m *members) ListMembers(ctx context.Context, request *dreyv1.ListMembersRequest) (*dreyv1.ListMembersResponse, error) {
	if _, err := m.backend.CatchUp(ctx, request.GetStale()); err != nil {
		return nil, fault.Status(err)
	}
	return m.backend.Members(), nil
}

func (m *members) AddMember(ctx context.Context, request *dreyv1.AddMemberRequest) (*dreyv1.AddMemberResponse, error) {
	return new(dreyv1.AddMemberResponse), fault.Status(m.backend.AddMember(ctx, request))
}

func (m *members) RemoveMember(ctx context.Context, request *dreyv1.RemoveMemberRequest) (*dreyv1.RemoveMemberResponse, error) {
	return new(dreyv1.RemoveMemberResponse), fault.Status(m.backend.RemoveMember(ctx, request))
}

type replicas struct {
	dreyv1.UnimplementedReplicasServer
	backend Backend
}

func (r *replicas) Compare(ctx context.Context, _ *dreyv1.CompareRequest) (*dreyv1.CompareResponse, error) {
	response, err := r.backend.Compare(ctx)
	return response, fault.Status(err)
}
