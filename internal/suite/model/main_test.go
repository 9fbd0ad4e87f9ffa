package model

import (
	"flag"
	"os"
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
	m.Run()
}
