package stage

// A commit's sync waits for all that the disk has been given, whichever file it is for.
// So a value that is being staged gets only a little ahead of the disk before it is
// synced itself, and lets a commit that has the disk finish first. That costs time, so
// the stride is short only among commits.
const (
	shortStrideBytes = 256 << 10
	longStrideBytes  = 16 << 20
	// The stride is long once so much has been written since the last commit.
	quietBytes = 64 << 20
)

// Commits is the syncs that commits wait for.
type Commits interface {
	// Syncs counts those that have ended.
	Syncs() int64
	// AwaitSync returns once the one that is under way has ended, if there is one.
	AwaitSync()
}

// A growingFile is what a pacer needs of a blob.Writer.
type growingFile interface {
	Written() int64
	StartSync() <-chan error
}

// A pacer syncs a file as it is staged.
type pacer struct {
	file    growingFile
	commits Commits
	seen    int64 // is what commits.Syncs last gave
	// The last sync is of the file up to synced, and the stride is short up to shortUntil.
	synced, shortUntil int64
	underWay           <-chan error // or nil
}

func newPacer(file growingFile, commits Commits) *pacer {
	return &pacer{file: file, commits: commits, seen: commits.Syncs()}
}

// giveWay is called before each write, which may start the disk by itself.
func (p *pacer) giveWay() { p.commits.AwaitSync() }

// keepUp is called after each write. It waits for the sync of a short stride. That of a
// long one goes on beside the writing of the next, so that the disk is never idle.
func (p *pacer) keepUp() error {
	written := p.file.Written()
	if now := p.commits.Syncs(); now != p.seen {
		p.seen, p.shortUntil = now, written+quietBytes
	}
	stride := int64(longStrideBytes)
	if written < p.shortUntil {
		stride = shortStrideBytes
	}
	if written-p.synced < stride {
		return nil
	}
	if err := p.await(); err != nil {
		return err
	}
	p.synced, p.underWay = written, p.file.StartSync()
	if stride == shortStrideBytes {
		return p.await()
	}
	return nil
}

// await returns the outcome of the sync that is under way, if there is one.
func (p *pacer) await() error {
	if p.underWay == nil {
		return nil
	}
	err := <-p.underWay
	p.underWay = nil
	return err
}
