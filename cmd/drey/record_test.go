package main

import (
	"testing"

	"github.com/dreydb/drey/internal/recordtest"
)

func TestCommandsAreAsRecorded(t *testing.T) {
	recordtest.Hold(t, "../../api/drey.flags", recordtest.Commands(newRootCommand(new(app))))
}
