package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// A plan is the size of a measurement.
type plan struct {
	keys, rounds int
	only         regexp.Regexp // matches the names of the rows to measure
}

// A contender is a lone member on etcd's defaults, with its data. It is
// suspended outside its turns, so that its store's background work is never
// done in the other's time.
type contender struct {
	*member
	data     *dataset
	requests int // made so far
}

// turn lets the server run for as long as work does.
func (c *contender) turn(work func() error) error {
	if err := c.process.Signal(syscall.SIGCONT); err != nil {
		return err
	}
	err := errors.Join(work(), c.process.Signal(syscall.SIGSTOP))
	if err != nil && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("%s: %w\n%s", c.name, err, c.logTail())
	}
	return err
}

// round returns the seconds that one round of a row takes for each request.
func (c *contender) round(ctx context.Context, r row) (seconds float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	err = c.turn(func() error {
		if r.prepare != nil {
			if err := r.prepare(ctx, c); err != nil {
				return err
			}
		}
		began := time.Now()
		err := inParallel(r.clients, r.requests, func(n int) error { return r.request(ctx, c, c.requests+n) })
		seconds = time.Since(began).Seconds() / float64(r.requests)
		return err
	})
	c.requests += r.requests
	return seconds, err
}

// A contest is the contender on bbolt, and then the one on Drey.
type contest [2]*contender

// each gives both a turn.
func (both contest) each(work func(*contender) error) error {
	for _, c := range both {
		if err := c.turn(func() error { return work(c) }); err != nil {
			return err
		}
	}
	return nil
}

// measure prints the times and the disk use, as tables in Markdown.
func measure(ctx context.Context, built builds, folder string, p plan, out io.Writer) error {
	var both contest
	for i, b := range built.both() {
		members, err := newCluster(b, folder, 1, "--enable-pprof")
		if err != nil {
			return err
		}
		both[i] = &contender{member: members[0], data: newDataset(p.keys)}
		defer both[i].kill()
		if err := start(ctx, members...); err != nil {
			return err
		}
	}
	if err := both.each(func(c *contender) error { return c.data.putAll(ctx, c.client) }); err != nil {
		return err
	}
	fmt.Fprint(out, "| | bbolt | Drey | Drey's lead | Middle half of the rounds |\n|---|---:|---:|---:|---:|\n")
	for _, r := range rows {
		if !p.only.MatchString(r.name) {
			continue
		}
		if err := both.compare(ctx, r, p.rounds, out); err != nil {
			return err
		}
	}
	if p.only.MatchString(compaction.name) {
		if err := both.compare(ctx, compaction, (p.rounds+5)/6, out); err != nil {
			return err
		}
		if err := both.compareDiskUse(ctx, out); err != nil {
			return err
		}
	}
	return both.each(func(c *contender) error { return c.data.readAll(ctx, c.client) })
}

// compare prints a row's median times, and the median of each round's ratio.
func (both contest) compare(ctx context.Context, r row, rounds int, out io.Writer) error {
	var onBbolt, onDrey, leads []float64
	for round := range rounds {
		var seconds [2]float64
		for _, i := range [2]int{round % 2, 1 - round%2} {
			took, err := both[i].round(ctx, r)
			if err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
			seconds[i] = took
		}
		onBbolt, onDrey, leads = append(onBbolt, seconds[0]), append(onDrey, seconds[1]), append(leads, seconds[0]/seconds[1])
	}
	fmt.Fprintf(out, "| %s | %s | %s | %.2fx | %.2f to %.2f |\n", r.name,
		duration(quantile(onBbolt, 0.5)), duration(quantile(onDrey, 0.5)), quantile(leads, 0.5), quantile(leads, 0.25), quantile(leads, 0.75))
	return nil
}

// compareDiskUse prints what each database takes as its history grows and is compacted.
func (both contest) compareDiskUse(ctx context.Context, out io.Writer) error {
	const versions, pause = 3, 8 * time.Second
	steps := []struct {
		name string
		do   func(*contender) error
	}{
		{fmt.Sprintf("With %d revisions of each key", versions), func(c *contender) error {
			return inParallel(1, versions-1, func(int) error { return c.data.putAll(ctx, c.client) })
		}},
		{"Straight after compaction", func(c *contender) error { return compact(ctx, c.client) }},
		{fmt.Sprintf("After %v with no request", pause), func(*contender) error {
			time.Sleep(pause)
			return nil
		}},
		{fmt.Sprintf("After %v more, with a put each second", pause), func(c *contender) error {
			return inParallel(1, int(pause/time.Second), func(n int) error {
				defer time.Sleep(time.Second)
				return putOne(ctx, c, n)
			})
		}},
		{"After defragment", func(c *contender) error {
			_, err := c.client.Defragment(ctx, c.clientURL)
			return err
		}},
	}
	// A store goes through every step in one turn, since its timers run on while it is suspended.
	lines := make([]string, len(steps))
	err := both.each(func(c *contender) error {
		for i, step := range steps {
			if err := step.do(c); err != nil {
				return err
			}
			bytes, err := c.diskUse()
			if err != nil {
				return err
			}
			lines[i] += fmt.Sprintf(" %.1f MB |", float64(bytes)/1e6)
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Fprint(out, "\n| Disk | bbolt | Drey |\n|---|---:|---:|\n")
	for i, step := range steps {
		fmt.Fprintf(out, "| %s |%s\n", step.name, lines[i])
	}
	return nil
}

// quantile interpolates between the two nearest samples.
func quantile(samples []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	position := q * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (position-float64(below))*(sorted[above]-sorted[below])
}

func duration(seconds float64) string {
	switch {
	case seconds >= 0.9995:
		return fmt.Sprintf("%.2f s", seconds)
	case seconds >= 0.9995e-3:
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	}
	return fmt.Sprintf("%.3g µs", seconds*1e6)
}
