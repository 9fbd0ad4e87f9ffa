package watch

// Visits returns how many nodes of the index the hub has looked at.
func (h *Hub) Visits() int64 { return h.router.index.visits }

// Woken reports whether the watcher has been woken since the last call.
func (w *Watcher) Woken() bool {
	select {
	case <-w.signal:
		return true
	default:
		return false
	}
}
