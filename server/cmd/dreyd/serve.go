package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/server/internal/cluster"
	"github.com/dreydb/drey/server/internal/data"
	"github.com/dreydb/drey/server/internal/guard"
	"github.com/dreydb/drey/server/internal/security"
	"github.com/dreydb/drey/server/internal/service"
)

// gracePeriod is how long calls may go on once the server is told to stop.
const gracePeriod = 5 * time.Second

// store is what is served: a [data.Lone] or a [cluster.Node].
type store interface {
	service.Backend
	Stats() drey.Stats
	Close() error
}

// serve runs until ctx ends or something fails.
func serve(ctx context.Context, s *settings) (err error) {
	serving, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	// The ports come first, so that one that is taken leaves no new folder.
	listener, err := s.policy.Listen(s.listen)
	if err != nil {
		return fmt.Errorf("cannot listen for clients: %w", err)
	}
	defer listener.Close()
	var metricsListener net.Listener
	if s.metrics != "" {
		metricsListener, err = s.policy.Listen(s.metrics)
		if err != nil {
			return fmt.Errorf("cannot listen for metrics: %w", err)
		}
		defer metricsListener.Close()
	}

	store, err := s.open(listener.Addr().String())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	node, _ := store.(*cluster.Node)
	if node != nil {
		defer context.AfterFunc(node.Running(), func() { stop(context.Cause(node.Running())) })()
	}

	m := newMetrics()
	server := guard.NewServer(s.limits, s.policy, m.observe)
	service.Register(serving, server, store)
	if metricsListener != nil {
		m.watch(server, store)
		web := m.server(s.policy, s.logger)
		defer web.Close()
		go func() { stop(serveWeb(web, metricsListener)) }()
		s.logger.Info("serving metrics", "address", metricsListener.Addr().String())
	}
	go func() { stop(server.Serve(listener)) }()
	s.logger.Info("serving", "address", listener.Addr().String(), "dir", s.dir, "tls", s.policy.Server != nil)

	<-serving.Done()
	if ctx.Err() == nil {
		err = context.Cause(serving)
	}
	s.logger.Info("stopping", "why", context.Cause(serving).Error())
	if node != nil {
		node.Resign()
	}
	defer time.AfterFunc(gracePeriod, server.Stop).Stop()
	server.GracefulStop()
	return err
}

func (s *settings) open(listening string) (store, error) {
	if s.member.Name == "" {
		db, err := drey.Open(s.dir, &s.store)
		return data.Lone{DB: db}, err
	}
	config := s.member
	if config.ClientAddress == "" {
		// The host is as it was given, since a certificate may hold only that.
		host, _, _ := net.SplitHostPort(s.listen)
		if security.IsWildcard(s.listen) {
			host, _, _ = net.SplitHostPort(config.Peers[config.Name])
		}
		_, port, _ := net.SplitHostPort(listening)
		config.ClientAddress = net.JoinHostPort(host, port)
	}
	return cluster.Start(config)
}
