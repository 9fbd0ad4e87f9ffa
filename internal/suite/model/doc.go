// Package model holds the store to simple models of it. Random operations and
// long scans must see what the model sees, optimistic transactions must be
// serializable, and the histories of concurrent clients must be linearizable.
//
// A plain go test uses one seed. A longer, random run is:
//
//	go test ./internal/suite/model -run Model -rapid.seed=0 -rapid.checks=2000
package model
