package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
)

// A result is what one of etcd's tests, or a whole package, did.
type result struct{ action, output string }

// runUpstream runs the tests of one of etcd's packages, and returns their
// results by name. The package's own is under "".
func runUpstream(t *testing.T, b build, name string) map[string]result {
	printed, failure := b.runGo(t.Context(), "test", "-json", "-count=1", "-vet=off", serverModule+"/"+name)
	results := map[string]result{}
	for line := range strings.Lines(printed) {
		var event struct{ Action, Test, Output string }
		must(t, json.Unmarshal([]byte(line), &event))
		r := results[event.Test]
		switch event.Action {
		case "pass", "fail", "skip":
			r.action = event.Action
		case "output", "build-output":
			r.output += event.Output
		}
		results[event.Test] = r
	}
	if len(results) < 2 {
		t.Fatalf("no test ran on %s: %v\n%s", b.store, failure, results[""].output)
	}
	return results
}

func TestEtcdsOwnTestsPassWhereverTheyDoOnBbolt(t *testing.T) {
	for _, name := range []string{"storage/backend", "storage/mvcc", "storage/schema", "lease", "auth"} {
		t.Run(name, func(t *testing.T) {
			onBbolt, onDrey := runUpstream(t, built.bbolt, name), runUpstream(t, built.drey, name)
			passed := 0
			for _, test := range slices.Sorted(maps.Keys(onBbolt)) {
				switch want, got := onBbolt[test], onDrey[test]; {
				case want.action != "pass":
					t.Logf("%q on bbolt: %s; on Drey: %s", test, want.action, got.action)
				case got.action != "pass":
					t.Errorf("%q passes only on bbolt:\n%s", test, got.output)
				case test != "":
					passed++
				}
			}
			if passed == 0 {
				t.Error("no test passes on both")
			}
			t.Logf("%d of %d tests and subtests pass on both", passed, len(onBbolt)-1)
		})
	}
}
