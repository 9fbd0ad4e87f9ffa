package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/dreydb/drey/bench/internal/report"
	"github.com/dreydb/drey/bench/internal/result"
)

// progress says which trial is running: on one line of a terminal, or a line
// each in a log. It never redraws on a timer, so it is silent during a trial.
type progress struct {
	out      io.Writer
	terminal bool
	start    time.Time
}

func newProgress(out io.Writer) *progress {
	file, ok := out.(*os.File)
	return &progress{out, ok && term.IsTerminal(int(file.Fd())), time.Now()}
}

func (p *progress) starting(done, total int, name string) {
	p.clear()
	fmt.Fprintf(p.out, "[%d/%d, %s] %s", done+1, total, time.Since(p.start).Round(time.Second), name)
	if !p.terminal {
		fmt.Fprintln(p.out)
	}
}

func (p *progress) recorded(t result.Trial) {
	for _, f := range t.Failures {
		p.clear()
		fmt.Fprint(p.out, report.Wrap("", fmt.Sprintf("%s in %s, %s", t.Store, t.Case, f.Summary())))
	}
}

func (p *progress) clear() {
	if p.terminal {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
