package main

import (
	"fmt"
	"os/exec"
	"testing"
	"time"
)

// delaySyncs has strace hold up each of a member's syncs until the benchmark ends.
func delaySyncs(b *testing.B, m *member, delay time.Duration) {
	strace := exec.Command("strace", "-f", "-o", "/dev/null", "-p", fmt.Sprint(m.cmd.Process.Pid),
		"-e", "trace=fsync,fdatasync", "-e", fmt.Sprint("inject=fsync,fdatasync:delay_exit=", delay.Microseconds()))
	if err := strace.Start(); err != nil {
		b.Skip("needs strace: ", err)
	}
	b.Cleanup(func() {
		_ = strace.Process.Kill()
		_ = strace.Wait() // It reports the kill.
	})
}

// BenchmarkBusyFollowers counts the leaders that are lost while Raft's main loop
// is held up on the followers for longer than the election timeout.
func BenchmarkBusyFollowers(b *testing.B) {
	b.Run("slow disks", func(b *testing.B) {
		c := startPlainCluster(b)
		all := c.dial()
		for _, m := range c.others(c.leader()) {
			delaySyncs(b, m, 1500*time.Millisecond)
		}
		puts := 0
		for b.Loop() {
			for ctx := within(b, 20*time.Second); all.Put(ctx, []byte("key"), nil) == nil; {
				puts++
			}
		}
		b.ReportMetric(float64(puts), "puts")
		b.ReportMetric(float64(c.stepDowns()), "step-downs")
	})
	b.Run("snapshot", func(b *testing.B) {
		c := startCluster(b, 3, "--election-timeout", "1s", "--snapshot-after", "1MiB")
		for b.Loop() {
			b.ReportMetric(float64(catchUpOverSlowLink(c, 32<<20, 4<<20)), "step-downs")
		}
	})
}
