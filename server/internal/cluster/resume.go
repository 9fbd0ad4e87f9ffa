package cluster

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/dreydb/drey/server/raftstore"
)

// resume makes the folder of a member that has been in a cluster ready for Raft to
// start on. It returns nil for a member that has been in none.
func resume(local *localMember, machine stateMachine) (*identity, error) {
	d, config := machine.disk, &local.config
	known, err := raft.HasExistingState(d.log, d.log, d.snapshots)
	if err != nil {
		return nil, err
	}
	if !known {
		return nil, checkBlank(local)
	}
	name, id, err := d.identity()
	switch {
	case errors.Is(err, raftstore.ErrKeyNotFound):
		return nil, fmt.Errorf("the log in %s does not say whose it is; empty that folder, and the member will rejoin: %w", config.Dir, err)
	case err != nil:
		return nil, err
	case name != config.Name:
		return nil, fmt.Errorf("%s belongs to the member %s, not to %s; check --dir and --node", config.Dir, name, config.Name)
	}
	return &id, finishInstall(machine, config)
}

// checkBlank refuses data that came from no log, unless this member alone is to
// found the cluster: only then will all others get the same data.
func checkBlank(local *localMember) error {
	if empty, err := local.replica.Empty(); err != nil || empty || len(local.config.Peers) == 1 {
		return err
	}
	return fmt.Errorf("%s holds data but no log; to rejoin a cluster, empty it, "+
		"and to start a new one from that data, name only this member in --peers", local.config.Dir)
}

// finishInstall does what a crash may have left undone once a snapshot was
// stored: to restore it, and to drop a log that does not lead up to it.
func finishInstall(machine stateMachine, config *Config) error {
	snapshot, err := machine.disk.latestSnapshot()
	if err != nil {
		return err
	}
	if machine.State().Index < snapshot.Index {
		config.Logger.Info("restoring the latest snapshot", "index", snapshot.Index)
		if err := machine.restoreLatest(); err != nil {
			return fmt.Errorf("cannot restore the snapshot %s: %w", snapshot.ID, err)
		}
	}
	return machine.disk.dropStrayLog(snapshot.Index, snapshot.Term)
}
