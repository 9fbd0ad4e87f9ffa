package main

import (
	"bytes"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressShowsOnlyForLongWorkOnATerminal(t *testing.T) {
	for _, c := range []struct {
		terminal bool
		total    int64
		lasts    time.Duration
		want     string
	}{
		{true, 100, time.Second, "working  50%"},
		{true, 100, 300 * time.Millisecond, "(250 B/s)"},
		{true, 50, time.Second, "working  98%"},
		{true, 0, time.Second, "working (50 B"},
		{true, 100, time.Millisecond, ""},
		{false, 100, time.Second, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var screen bytes.Buffer
			terminal := console{process: process{stderr: &screen, stderrTerminal: c.terminal, lookupEnv: func(string) (string, bool) { return "", false }}}
			err := terminal.withProgress(task{title: "working", total: c.total, inBytes: true}, func(done *atomic.Int64) error {
				done.Store(50)
				time.Sleep(c.lasts)
				return nil
			})
			got := screen.String()
			if err != nil || !strings.Contains(got, c.want) || (got == "") != (c.want == "") || got != "" && !strings.HasSuffix(got, "\r") {
				t.Errorf("%+v drew %q, %v", c, got, err)
			}
		})
	}
}
