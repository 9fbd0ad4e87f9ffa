package client

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	dreyv1 "github.com/dreydb/drey/server/proto/drey/v1"
)

// pool is the servers that a client knows, and which of them it uses.
type pool struct {
	options Options
	// leader takes all calls but stale reads, which go to nearest. Any member can
	// answer any call, so a wrong route costs only time.
	leader, nearest atomic.Pointer[route]

	servers []*server      // the given ones, then the learned; belongs to keepSurveying
	roster  chan []*server // offers the servers between surveys
	doubt   chan struct{}  // asks for a survey; holds one
	calls   atomic.Int64   // under way
	sending atomic.Int64   // the bytes of the writes under way
	used    atomic.Bool    // since the last survey
	settled atomic.Bool    // whether the last survey found the leader
	alone   atomic.Bool    // whether there is one server, and it is in no cluster

	open      context.Context
	cancel    context.CancelFunc
	surveying sync.WaitGroup

	mu        sync.Mutex
	idleLanes []*dreyv1.WriteId
}

type server struct {
	address string
	member  string // the name that it must answer to, if it was learned
	conn    *grpc.ClientConn
	store   dreyv1.StoreClient
	data    dreyv1.DataClient
	history dreyv1.HistoryClient
	cluster dreyv1.ClusterClient
}

// route is a server in use.
type route struct {
	*server
	// inUse ends when a better server is found, and with it the calls that still
	// wait for this one, which may never answer.
	inUse   context.Context
	abandon context.CancelFunc
}

func newRoute(to *server) *route {
	inUse, abandon := context.WithCancel(context.Background())
	return &route{to, inUse, abandon}
}

func newPool(addresses []string, options Options) (*pool, error) {
	p := &pool{options: options, doubt: make(chan struct{}, 1), roster: make(chan []*server)}
	p.open, p.cancel = context.WithCancel(context.Background())
	for _, address := range addresses {
		if err := p.add(address, ""); err != nil {
			p.close()
			return nil, err
		}
	}
	p.leader.Store(newRoute(p.servers[0]))
	p.nearest.Store(newRoute(p.servers[0]))
	p.surveying.Go(p.keepSurveying)
	return p, nil
}

func (p *pool) add(address, member string) error {
	if slices.ContainsFunc(p.servers, func(s *server) bool { return s.address == address }) {
		return nil
	}
	transport := insecure.NewCredentials()
	if p.options.TLS != nil {
		transport = credentials.NewTLS(p.options.TLS)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), // the server has the limit
		grpc.WithStaticStreamWindowSize(4 << 20),
		grpc.WithStaticConnWindowSize(16 << 20),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}),
	}
	if p.options.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + p.options.Token}))
	}
	conn, err := grpc.NewClient("passthrough:///"+address, options...)
	if err == nil {
		p.servers = append(p.servers, &server{
			address, member, conn,
			dreyv1.NewStoreClient(conn), dreyv1.NewDataClient(conn), dreyv1.NewHistoryClient(conn), dreyv1.NewClusterClient(conn),
		})
	}
	return err
}

func (p *pool) close() {
	p.cancel()
	p.surveying.Wait()
	for _, s := range p.servers {
		s.conn.Close() // fails only the second time
	}
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity is false since Options.allow has decided that.
func (bearer) RequireTransportSecurity() bool { return false }
