package follow

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/dreydb/drey"
	"github.com/dreydb/drey/internal/engine"
	"github.com/dreydb/drey/internal/enginetest"
	"github.com/dreydb/drey/internal/storetest"
)

// childVariable turns the test binary into a child process, and holds its job.
const childVariable = "DREY_TEST_CHILD"

// A job is what a child process does. It prints the number of a transfer for each thing done.
type job struct {
	Dir  string
	Key  []byte
	Seed uint64
	// Follow makes it audit once for each line of its input. Otherwise it makes transfers
	// until its input ends.
	Follow bool
	// User, if not 0, is who it becomes first.
	User int
}

func TestMain(m *testing.M) {
	if encoded := os.Getenv(childVariable); encoded != "" {
		if err := runChild(encoded); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// busy makes a store flush and merge all the time, with too few mappings and descriptors.
func busy(c *engine.Config) {
	enginetest.Tiny(c)
	enginetest.Background(c)
	c.Files.Mappings, c.Files.Descriptors = 3, 2
}

func runChild(encoded string) error {
	var j job
	if err := errors.Join(json.Unmarshal([]byte(encoded), &j), becomeUser(j.User)); err != nil {
		return err
	}
	db, err := storetest.OpenTuned(j.Dir, &drey.Options{Follow: j.Follow, EncryptionKey: j.Key}, busy)
	if err != nil {
		return err
	}
	if j.Follow {
		return errors.Join(auditOnRequest(db), db.Close())
	}
	return errors.Join(transferUntilTold(db, j.Seed), db.Close())
}

func transferUntilTold(db *drey.DB, seed uint64) error {
	told := storetest.InBackground(func() error { return storetest.ErrorOf(io.Copy(io.Discard, os.Stdin)) })
	for random := rand.New(rand.NewPCG(seed, 0)); len(told) == 0; {
		number, err := transfer(db, random)
		if err != nil {
			return err
		}
		fmt.Println(number)
	}
	return nil
}

// auditOnRequest keeps its first snapshot to the end, and reads it only at the second request.
func auditOnRequest(db *drey.DB) error {
	first, err := db.Begin(drey.Read)
	if err != nil {
		return err
	}
	defer first.Rollback()
	for input, requests := bufio.NewScanner(os.Stdin), 0; input.Scan(); requests++ {
		err := db.Sync()
		if err == nil && requests > 0 {
			err = errors.Join(storetest.ErrorOf(audit(first)), db.Check(context.Background()))
		}
		transfers, auditErr := auditLatest(db)
		if err := errors.Join(err, auditErr); err != nil {
			return err
		}
		fmt.Println(transfers)
	}
	return nil
}

type child struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Scanner
}

func start(t *testing.T, j job) *child {
	t.Helper()
	c := &child{t: t, cmd: exec.Command(storetest.Need(os.Executable())(t))}
	c.cmd.Env = append(os.Environ(), childVariable+"="+string(storetest.Need(json.Marshal(j))(t)))
	c.cmd.Stderr = os.Stderr
	c.input, c.output = storetest.Need(c.cmd.StdinPipe())(t), bufio.NewScanner(storetest.Need(c.cmd.StdoutPipe())(t))
	storetest.Must(t, c.cmd.Start())
	t.Cleanup(c.kill)
	return c
}

func (c *child) number() int64 {
	c.t.Helper()
	if !c.output.Scan() {
		c.t.Fatalf("the child has ended: %v", c.cmd.Wait())
	}
	return storetest.Need(strconv.ParseInt(c.output.Text(), 10, 64))(c.t)
}

func (c *child) audit() int64 {
	c.t.Helper()
	storetest.Need(fmt.Fprintln(c.input))(c.t)
	return c.number()
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

func (c *child) finish() {
	c.t.Helper()
	storetest.Must(c.t, c.input.Close())
	for c.output.Scan() {
	}
	storetest.Must(c.t, c.cmd.Wait())
}
