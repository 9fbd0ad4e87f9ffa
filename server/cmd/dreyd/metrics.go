package main

import (
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"

	"github.com/dreydb/drey/server/collector"
	"github.com/dreydb/drey/server/internal/cluster"
	"github.com/dreydb/drey/server/internal/connlimit"
	"github.com/dreydb/drey/server/internal/guard"
	"github.com/dreydb/drey/server/internal/security"
)

type metrics struct {
	registry  *prometheus.Registry
	calls     *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

func newMetrics() *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		calls:    prometheus.NewCounterVec(prometheus.CounterOpts{Name: "dreyd_calls_total", Help: "Calls that have ended."}, []string{"method", "code"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dreyd_call_seconds", Help: "How long calls took.", Buckets: prometheus.ExponentialBuckets(16e-6, 4, 11),
		}, []string{"method"}),
	}
	m.registry.MustRegister(m.calls, m.durations, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// observe is a [guard.Observer].
func (m *metrics) observe(method string) func(codes.Code, time.Duration) {
	succeeded, duration := m.calls.WithLabelValues(method, codes.OK.String()), m.durations.WithLabelValues(method)
	return func(code codes.Code, took time.Duration) {
		duration.Observe(took.Seconds())
		if code == codes.OK {
			succeeded.Inc()
		} else {
			m.calls.WithLabelValues(method, code.String()).Inc()
		}
	}
}

// watch adds the figures that are read when they are asked for.
func (m *metrics) watch(server *guard.Server, store store) {
	m.gauge("connections", "Clients' connections.", func() int64 { return server.Usage().Connections })
	m.gauge("calls_in_flight", "Calls under way, besides streams.", func() int64 { return server.Usage().Calls })
	m.gauge("streams_in_flight", "Streams under way.", func() int64 { return server.Usage().Streams })
	m.gauge("bytes_in_flight", "Bytes of messages being received, handled or sent.", func() int64 { return server.Usage().Bytes })

	m.registry.MustRegister(collector.New("dreyd", store))

	if node, ok := store.(*cluster.Node); ok {
		m.gauge("raft_healthy", "1 while this member has a vote and knows of a leader.", func() int64 { return one(node.Healthy()) })
		m.gauge("raft_is_leader", "1 while this member leads.", func() int64 {
			list := node.Members()
			return one(list.GetLeader() == list.GetSelf())
		})
		m.gauge("raft_term", "The current term.", func() int64 { return int64(node.Members().GetTerm()) })
		m.gauge("raft_applied_index", "The last entry applied.", func() int64 { return int64(node.State().Index) })
		m.gauge("raft_diverged_members", "Members whose data a comparison has found to differ.", func() (count int64) {
			for _, member := range node.Members().GetMembers() {
				count += one(member.GetDiverged())
			}
			return count
		})
	}
}

func (m *metrics) gauge(name, help string, read func() int64) {
	options := prometheus.GaugeOpts{Name: "dreyd_" + name, Help: help}
	m.registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return float64(read()) }))
}

func one(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// server returns a web server for the metrics, under the same policy as all ports.
func (m *metrics) server(policy *security.Policy, logger *slog.Logger) *http.Server {
	page := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if !policy.AcceptsHeader(r.Header.Values("Authorization")) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, security.ErrToken.Error(), http.StatusUnauthorized)
			return
		}
		page.ServeHTTP(w, r)
	})
	return &http.Server{
		Handler: routes, TLSConfig: policy.Server.Clone(), ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
	}
}

const maxMetricsConnections = 64

func serveWeb(web *http.Server, listener net.Listener) error {
	listener = connlimit.Listener(listener, maxMetricsConnections)
	if web.TLSConfig != nil {
		return web.ServeTLS(listener, "", "")
	}
	return web.Serve(listener)
}
