package files

import (
	"strings"

	"github.com/dreydb/drey/internal/vfs"
)

// IsLitter reports whether a folder that holds name may still count as empty.
// Litter is what systems and tools put in folders unasked, and what is left of an
// attempt to create a store.
func IsLitter(name string) bool {
	const nextManifest = "drey.manifest.next" // Package manifest, which names it, imports this one.
	switch strings.ToLower(name) {
	case strings.ToLower(vfs.LockName), nextManifest,
		".ds_store", "lost+found", "thumbs.db", "desktop.ini", ".gitkeep", ".keep", ".gitignore", ".directory", ".localized",
		".trashes", ".spotlight-v100", ".fseventsd", ".snapshot", ".zfs", "@eadir", "$recycle.bin", "system volume information":
		return true
	}
	return strings.HasPrefix(name, "._") || strings.HasPrefix(name, ".nfs") || strings.HasPrefix(name, ".Trash-")
}
