package journal

import (
	"sync"

	"github.com/dreydb/drey/internal/blob"
	"github.com/dreydb/drey/internal/fault"
	"github.com/dreydb/drey/internal/version"
)

// ValueLog is the open value file that transactions share. They append large
// values as they put them, so a commit has only the tail left to sync.
type ValueLog struct {
	journal *Journal

	mu     sync.Mutex
	writer *blob.Writer // nil until a value needs it
	file   *version.ValueFile
	// own holds that file until it is finished, so that the last hold to go finds it so.
	own version.Holds
}

// Append adds a value, and its file to a write set's holds. A file that reaches
// fileBytes is finished.
func (l *ValueLog) Append(value []byte, fileBytes int64, by *version.Holds) (pointer blob.Pointer, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	set := l.journal.set
	if err := set.Dir.Stopped(); err != nil {
		return pointer, err
	}
	if l.writer == nil {
		writer, err := blob.Create(set.Dir)
		if err != nil {
			return pointer, err
		}
		l.writer, l.file = writer, set.Values.Add(writer.File)
		set.Values.Hold(l.file, &l.own)
	}
	set.Values.Hold(l.file, by)
	// A fault on lent bytes must end the file too, like any failed write.
	err = fault.Guard(func() (err error) {
		pointer, err = l.writer.Append(value)
		return err
	})
	if err != nil || l.writer.Size() >= fileBytes {
		err = fault.Combine(err, l.finish())
	}
	return pointer, err
}

// Sync makes every value so far durable. Those in finished files already are,
// unless the journal has failed.
func (l *ValueLog) Sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.journal.Err(); err != nil || l.writer == nil {
		return err
	}
	if l.writer.Sync() != nil {
		return l.finish() // which fails in the same way
	}
	return nil
}

// Finish syncs and closes the open file, so that it can be mapped or reclaimed.
func (l *ValueLog) Finish() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.journal.set.Dir.Stopped(); err != nil || l.writer == nil {
		return err
	}
	return l.finish()
}

func (l *ValueLog) finish() error {
	err := l.writer.Finish()
	l.journal.set.Values.Release(l.own)
	l.writer, l.file, l.own = nil, nil, nil
	if err != nil {
		return l.journal.fail(err) // records in the log may point at what was lost
	}
	return nil
}

func (l *ValueLog) close() {
	if l.writer != nil {
		l.writer.Close()
	}
}
