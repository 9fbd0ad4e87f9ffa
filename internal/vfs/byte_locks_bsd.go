//go:build unix && !linux

package vfs

func (d *diskFolder) ByteLocks(side Side, model string) (locks ByteLocks, err error) {
	d.byteLocks, err = d.lockFileLocks(side, model)
	return d.byteLocks, err
}
