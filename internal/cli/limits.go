package cli

// The library's limits, which it does not export. Checking them first keeps a
// doomed command from reading gigabytes or creating a store.
const (
	MaxKeyBytes   = 1<<16 - 1 // also of a bucket's name
	MaxValueBytes = 1 << 30
)
