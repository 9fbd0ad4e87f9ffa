package experiment

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/dreydb/drey/bench/internal/store"
)

// A follower is this same program with followerVariable set to its job. It prints a line
// once it is open, and its worst lag when its input has ended.
const followerVariable = "DREY_BENCH_FOLLOWER"

type followerJob struct {
	Dir string
	// WatchClock makes it read clockKey every millisecond. Otherwise it only keeps up.
	WatchClock bool
	// Spin makes it open no store, and only use about as much of a core as following would.
	Spin bool
}

// clockKey has the time at which it was put.
var clockKey = []byte("clock")

// ServeFollower does a follower's job and exits, if this process is one.
func ServeFollower() {
	encoded := os.Getenv(followerVariable)
	if encoded == "" {
		return
	}
	var job followerJob
	err := json.Unmarshal([]byte(encoded), &job)
	if err == nil && job.Spin {
		err = spin()
	} else if err == nil {
		err = job.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "follower:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// run takes the age of the newest commit that it sees for its lag. That is an upper bound,
// since a pause of the writer's counts too.
func (job followerJob) run() error {
	s, err := store.FollowDrey(job.Dir)
	if err != nil {
		return err
	}
	defer s.Close()
	fmt.Println("open")
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(ended)
	}()
	var ticks <-chan time.Time
	if job.WatchClock {
		ticks = time.Tick(time.Millisecond)
	}
	var worst time.Duration
	for err == nil {
		select {
		case <-ended:
			_, err := fmt.Println(int64(worst))
			return err
		case <-ticks:
			err = s.Get(clockKey, func(value []byte) {
				worst = max(worst, time.Since(time.Unix(0, int64(binary.LittleEndian.Uint64(value)))))
			})
		}
	}
	return err
}

// spin is busy for a third of the time, in bursts like a follower's, until its input ends.
func spin() error {
	const rest, burst = 20 * time.Millisecond, 10 * time.Millisecond
	go func() {
		for {
			time.Sleep(rest)
			for start := time.Now(); time.Since(start) < burst; {
				continue
			}
		}
	}()
	fmt.Println("open")
	_, err := io.Copy(io.Discard, os.Stdin)
	fmt.Println(0)
	return err
}

// followDuring has a follower in another process while work runs.
func followDuring(job followerJob, work func() error) (worstLag time.Duration, err error) {
	self, err := os.Executable()
	encoded, encodeErr := json.Marshal(job)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), followerVariable+"="+string(encoded)), os.Stderr
	input, inputErr := cmd.StdinPipe()
	pipe, outputErr := cmd.StdoutPipe()
	if err := errors.Join(err, encodeErr, inputErr, outputErr); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	output := bufio.NewReader(pipe)
	if _, err = output.ReadString('\n'); err == nil {
		err = work()
	}
	closeErr := input.Close()
	_, scanErr := fmt.Fscan(output, &worstLag)
	return worstLag, errors.Join(err, closeErr, scanErr, cmd.Wait())
}
