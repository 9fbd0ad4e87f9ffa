package machine

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/dreydb/drey/internal/storetest"
)

const childVariable = "DREY_TEST_IS_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

// runAsChild runs the calling test again in a process of its own, with more in
// its environment, and returns what that printed.
func runAsChild(t *testing.T, environment ...string) (output string, err error) {
	t.Helper()
	pattern := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	child := exec.CommandContext(t.Context(), storetest.Need(os.Executable())(t), "-test.run="+pattern, "-test.v")
	// The race detector would else sleep for a second at the exit.
	child.Env = append(append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0"), environment...)
	printed, err := child.CombinedOutput()
	return string(printed), err
}

// inOwnProcess runs a test that changes the whole process.
func inOwnProcess(t *testing.T, test func(), environment ...string) {
	t.Helper()
	if isChild() {
		test()
		return
	}
	if output, err := runAsChild(t, environment...); err != nil || !strings.Contains(output, "--- PASS: "+t.Name()) {
		t.Fatalf("the child did not pass (%v):\n%.3000s", err, output)
	}
}
