package model

import (
	"flag"
	"os"
	"runtime/debug"
	"strings"
	"testing"
)

// rapidDefaults make the model tests repeatable. Flags and rapid's environment
// variables override them.
var rapidDefaults = map[string]string{"seed": "1", "checks": "40", "steps": "120", "nofailfile": "true"}

func TestMain(m *testing.M) {
	for name, value := range rapidDefaults {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) == "" {
			if err := flag.Set("rapid."+name, value); err != nil {
				panic(err)
			}
		}
	}
	debug.SetGCPercent(400) // the stores are tiny, and collecting would take much of the time
	m.Run()
}
