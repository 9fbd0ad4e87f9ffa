package watch

import (
	"errors"
	"time"
)

// A small commit waits in a watcher's backlog as copies of its changes. A large one
// is held: its files are kept, and each change is read when Next asks for it. Holding
// never counts for more of the backlog than copying would.
//
// These are parts of the limit on a backlog.
const (
	// A commit is copied if that takes no more than one part in copyParts.
	copyParts = 8
	// A held commit counts as at least one part in heldParts, which bounds how many
	// versions a slow watcher keeps on disk.
	heldParts = 64
	// One that keeps memtables too counts as one part in viewParts.
	viewParts = 2
)

// A delivery is what is left of one commit in a watcher's backlog.
type delivery struct {
	seq uint64
	// bytes is how much of the backlog it counts for.
	bytes int64
	// Either changes is not empty, or held is set and keeps the files of version.
	changes []Change
	held    *reader
	version uint64
}

// take returns the next change.
func (d *delivery) take() (Change, error) {
	if d.held != nil {
		return d.held.take()
	}
	change := d.changes[0]
	d.changes[0], d.changes = Change{}, d.changes[1:]
	return change, nil
}

// prepare returns the delivery of a report, or nil if it has no changes.
func (w *Watcher) prepare(c *Commit, told *report) (*delivery, error) {
	w.mu.Lock()
	limit := w.hub.limits.BacklogBytes
	room, caughtUp := limit-w.backlog, len(w.queue) == 0
	w.mu.Unlock()
	copyBytes, heldBytes := limit/copyParts, limit/heldParts
	if told.wholeView {
		copyBytes, heldBytes = limit/viewParts, limit/viewParts
	}
	copier := reader{report: told}
	changes, size, err := copier.takeAll(max(min(room, copyBytes), 0))
	if len(changes) > 0 {
		return &delivery{seq: c.Seq, bytes: size, changes: changes}, nil
	}
	if !errors.Is(err, ErrLagged) {
		return nil, err
	}
	heldBytes = max(heldBytes, told.detach())
	if heldBytes > room && !caughtUp {
		return nil, ErrLagged
	}
	return &delivery{seq: c.Seq, bytes: heldBytes, held: &reader{report: told}, version: c.Version}, nil
}

// push adds a delivery to the backlog. The caller holds mu.
func (w *Watcher) push(d *delivery) {
	w.queue = append(w.queue, d)
	w.addBacklog(d.bytes)
	if d.held == nil {
		return
	}
	w.hub.holds.add(d.version)
	w.holding++
	if w.holding == 1 {
		w.startPatience()
	}
}

func (w *Watcher) addBacklog(bytes int64) {
	w.backlog += bytes
	w.hub.backlog.Add(bytes)
}

// recount changes what a delivery in the backlog counts for. The caller holds mu.
func (w *Watcher) recount(d *delivery, bytes int64) {
	w.addBacklog(bytes - d.bytes)
	d.bytes = bytes
}

// release frees all that a delivery has. The caller holds reading and mu.
func (w *Watcher) release(d *delivery) {
	w.recount(d, 0)
	if d.held == nil {
		return
	}
	d.held = nil
	w.hub.holds.remove(d.version)
	w.holding--
	if w.holding == 0 {
		w.patience.Stop()
	}
}

// endAt drops the backlog from a place on, and has err come after what is left. The
// caller holds reading and mu.
func (w *Watcher) endAt(place int, err error) {
	for _, d := range w.queue[place:] {
		w.release(d)
	}
	clear(w.queue[place:])
	w.queue, w.err = w.queue[:place], err
}

// startPatience has letGo look at the watcher later. The caller holds mu.
func (w *Watcher) startPatience() {
	w.called, w.due = false, time.Now().Add(w.hub.limits.Patience)
	if w.patience == nil {
		w.patience = time.AfterFunc(w.hub.limits.Patience, w.letGo)
	} else {
		w.patience.Reset(w.hub.limits.Patience)
	}
}

// letGo makes a watcher hold no commit, unless Next has been called since patience
// started. It copies those that fit the backlog, and ends it at the first that does not.
func (w *Watcher) letGo() {
	w.reading.Lock()
	defer w.reading.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.holding == 0 || time.Now().Before(w.due) { // the timer was stopped or reset too late
		return
	}
	if w.called || w.waiting.Load() > 0 {
		w.startPatience()
		return
	}
	room := w.hub.limits.BacklogBytes
	for place := 0; place < len(w.queue); place++ {
		d := w.queue[place]
		err := w.copyHeld(d, room)
		room -= d.bytes
		if err == nil && room < 0 {
			err = ErrLagged
		}
		if err != nil {
			w.endAt(place, err)
		}
	}
}

// copyHeld turns a held delivery into copies, if they fit in room. The caller holds
// reading and mu. It gives up mu while it reads, so that no committer waits.
func (w *Watcher) copyHeld(d *delivery, room int64) error {
	if d.held == nil {
		return nil
	}
	w.mu.Unlock()
	changes, size, err := d.held.takeAll(room)
	w.mu.Lock()
	w.release(d)
	d.changes = changes
	w.recount(d, size)
	return err
}
