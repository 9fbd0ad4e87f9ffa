package fault_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/parttest"
	"github.com/dreydb/drey/internal/seal"
	"github.com/dreydb/drey/internal/vfs"
)

func TestAFaultInAMappedFileBecomesAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file be cut short")
	}
	folder, err := vfs.Disk.OpenFolder(t.TempDir())
	parttest.Must(t, err)
	defer folder.Close()
	file, err := folder.Create("mapped", "no model")
	parttest.Must(t, err)
	defer file.Close()
	parttest.Must(t, file.Truncate(4096))
	mapping, err := file.Map(4096)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip("no file is mapped on a 32-bit system")
	}
	parttest.Must(t, err)
	defer mapping.Close()
	parttest.Must(t, file.Truncate(0))
	parttest.WantError(t, fault.Guard(func() error { return fmt.Errorf("read %d", mapping.Bytes()[0]) }), seal.ErrCorrupt, "memory fault")
}

func TestGuardPassesOnErrorsAndRestoresTheSetting(t *testing.T) {
	parttest.Equal(t, "the error", fault.Guard(func() error { return io.EOF }), io.EOF)
	parttest.Equal(t, "faults still panic", debug.SetPanicOnFault(false), false)
}

func TestABugIsNotTakenForDamage(t *testing.T) {
	var nowhere *int
	for name, bug := range map[string]func() error{
		"a panic":       func() error { panic("bug") },
		"a nil pointer": func() error { return fmt.Errorf("read %d", *nowhere) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() { parttest.Equal(t, "the panic went on", recover() != nil, true) }()
			t.Error("Guard returned", fault.Guard(bug))
		})
	}
}

func TestCombineKeepsBothErrorsOnOneLineAndRepeatsNothing(t *testing.T) {
	both := fault.Combine(io.EOF, io.ErrClosedPipe)
	parttest.WantError(t, both, io.EOF)
	parttest.WantError(t, both, io.ErrClosedPipe)
	parttest.Equal(t, "there are several lines", strings.Contains(both.Error(), "\n"), false)
	parttest.Equal(t, "with a repeat", fault.Combine(both, io.EOF), both)
	parttest.Equal(t, "with nil after", fault.Combine(io.EOF, nil), io.EOF)
	parttest.Equal(t, "with nil before", fault.Combine(nil, io.EOF), io.EOF)
}
