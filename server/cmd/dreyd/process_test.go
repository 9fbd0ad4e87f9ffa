package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/dreydb/drey/server/client"
)

// roleVariable makes the test binary act as a server.
const roleVariable = "DREYD_TEST_ROLE"

var program = flag.String("dreyd", "", "the `file` of another dreyd to start as every server, so as to measure it")

// patience is how long a test waits for what should take a moment.
const patience = time.Minute

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "dreyd":
		go exitWithParent()
		main()
	case "empty":
		go exitWithParent()
		serveEmptyCalls(os.Args[1])
	default:
		m.Run()
	}
}

// exitWithParent keeps a test that panics from leaving servers behind.
func exitWithParent() {
	for parent := os.Getppid(); os.Getppid() == parent; {
		time.Sleep(time.Second)
	}
	os.Exit(3)
}

var portsUsed atomic.Int32

// freeAddress returns a port below those that the system hands out, so that it
// stays free while its server restarts.
func freeAddress(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+(os.Getpid()*997+int(portsUsed.Add(1)))%20000)
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

func command(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "DREY_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, roleVariable+"="+role)
	return cmd
}

// run runs dreyd to its end, and returns all that it printed and its exit code.
func run(t testing.TB, args ...string) (string, int) {
	t.Helper()
	cmd := command("dreyd", args...)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	must(t, cmd.Start())
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the exit code says it
	return output.String(), cmd.ProcessState.ExitCode()
}

// process is a dreyd that can be stopped and started again.
type process struct {
	t                     testing.TB
	dir, address, logPath string
	program               string // another dreyd to run in place of the test binary
	args, env             []string
	cmd                   *exec.Cmd
}

func newProcess(t testing.TB, args ...string) *process {
	home := t.TempDir()
	p := &process{t: t, dir: filepath.Join(home, "store"), logPath: filepath.Join(home, "log"), address: freeAddress(t), args: args, program: *program}
	t.Cleanup(func() {
		p.kill()
		if log := p.log(); t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Errorf("the log of %s %v ends:\n%s", p.address, p.args, log[max(0, len(log)-8000):])
		}
	})
	return p
}

// startLone starts a server that runs alone.
func startLone(t testing.TB, args ...string) *process { return newProcess(t, args...).start() }

// start returns once the server takes connections.
func (p *process) start() *process {
	p.t.Helper()
	const serving = "msg=serving "
	before := strings.Count(p.log(), serving)
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()
	p.cmd = command("dreyd", append([]string{"--dir", p.dir, "--listen", p.address}, p.args...)...)
	p.cmd.Path = cmp.Or(p.program, p.cmd.Path)
	p.cmd.Env, p.cmd.Stderr = append(p.cmd.Env, p.env...), log
	must(p.t, p.cmd.Start())
	eventually(p.t, "the server starts", func() bool { return strings.Count(p.log(), serving) > before })
	return p
}

func (p *process) log() string {
	log, _ := os.ReadFile(p.logPath) // there is none before the first start
	return string(log)
}

func (p *process) awaitLog(text string) {
	p.t.Helper()
	eventually(p.t, "the log says "+text, func() bool { return strings.Contains(p.log(), text) })
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait() // reports the kill
		p.cmd = nil
	}
}

// stop expects a clean exit after SIGTERM.
func (p *process) stop() {
	p.t.Helper()
	cmd := p.cmd
	must(p.t, cmd.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	p.cmd = nil
	must(p.t, cmd.Wait())
}

func (p *process) wipe() {
	p.kill()
	must(p.t, os.RemoveAll(p.dir))
}

func dial(t testing.TB, options *client.Options, addresses ...string) *client.Client {
	t.Helper()
	c, err := client.Dial(addresses, options)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// eager has a connection find a restarted server at once.
var eager = grpc.WithConnectParams(grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: 20 * time.Millisecond},
	MinConnectTimeout: patience,
})

// connect returns a connection such as a program in another language would have.
func connect(t testing.TB, address string, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(address, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func within(t testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("timed out before %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func put(t testing.TB, c *client.Client, key, value string) {
	t.Helper()
	must(t, c.Put(within(t, patience), []byte(key), []byte(value)))
}

func wantValue(t testing.TB, c *client.Client, key, want string) {
	t.Helper()
	if got, err := c.Get(within(t, patience), []byte(key)); err != nil || got == nil || string(got) != want {
		t.Fatalf("%q is %.80q (%v), want %.80q", key, got, err, want)
	}
}
