package sheet

import (
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// These are defaults, since flags on the command line are parsed later.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}
