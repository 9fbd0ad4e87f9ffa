package vfs

// LockFileLocks is Folder.ByteLocks as other Unix systems have it.
func LockFileLocks(folder Folder, side Side, model string) (locks ByteLocks, err error) {
	d := folder.(*diskFolder)
	d.byteLocks, err = d.lockFileLocks(side, model)
	return d.byteLocks, err
}
