package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var python = flag.String("python", "", "the `file` of a Python that has grpcio and grpcio-tools, to run the docs' client with")

func TestPythonClientInTheDocs(t *testing.T) {
	if *python == "" {
		t.Skip("needs -python")
	}
	page, err := os.ReadFile("../../../docs/server.md")
	must(t, err)
	blocks := regexp.MustCompile("(?s)\npython -m (grpc_tools[^\n]*)\n.*?```python\n(.*?)```.*?```text\n(.*?)```").FindStringSubmatch(string(page))
	if blocks == nil || !strings.Contains(blocks[2], defaultAddress) {
		t.Fatal("the page lacks the command, the program with its address, or the output")
	}
	checkout, err := filepath.Abs("../../..")
	must(t, err)
	dir := t.TempDir()
	runPython := func(args ...string) (string, error) {
		cmd := exec.CommandContext(within(t, patience), *python, args...)
		// The program talks to this test's server and to no proxy.
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "no_grpc_proxy=127.0.0.1")
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	generate := []string{"-m"}
	for argument := range strings.FieldsSeq(blocks[1]) {
		generate = append(generate, strings.ReplaceAll(argument, "/path/to/drey", checkout))
	}
	if output, err := runPython(generate...); err != nil {
		t.Fatal(err, output)
	}
	against := func(address string) string { return strings.ReplaceAll(blocks[2], defaultAddress, address) }
	for _, address := range []string{startLone(t).address, startCluster(t, 3, "--election-timeout", "2s").members[0].address} {
		if output, err := runPython("-c", against(address)); err != nil || output != blocks[3] {
			t.Errorf("the program printed (%v):\n%s", err, output)
		}
	}
	unraised := strings.Replace(against(startLone(t).address), "65 << 20", "4 << 20", 1)
	if output, err := runPython("-c", unraised); err == nil || !strings.Contains(output, "RESOURCE_EXHAUSTED") {
		t.Errorf("with gRPC's default limit, the program printed (%v):\n%s", err, output)
	}
}
