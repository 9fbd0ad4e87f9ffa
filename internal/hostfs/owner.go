package hostfs

import (
	"io/fs"
	"os"
)

// SetAccess gives file the owner and group of model, and the permissions perm.
// It sets whichever of the three the process and the file system allow, and
// leaves the others, since the file is of use without them.
func SetAccess(file *os.File, model fs.FileInfo, perm fs.FileMode) {
	setOwner(file, model)
	if info, err := file.Stat(); err == nil && info.IsDir() {
		perm |= info.Mode() & fs.ModeSetgid // It decides the group of later files.
	}
	_ = file.Chmod(perm)
}

// SetAccess is the function of that name for an entry of the folder.
func (f *Folder) SetAccess(name string, model fs.FileInfo, perm fs.FileMode) error {
	file, err := f.Open(name)
	if err != nil {
		return err
	}
	SetAccess(file, model, perm)
	return file.Close()
}

// SetStoreAccess calls SetAccess for each file of the closed store in the
// folder. The files that the store makes later follow its manifest.
func (f *Folder) SetStoreAccess(model fs.FileInfo, perm fs.FileMode) error {
	names, err := f.StoreFiles()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := f.SetAccess(name, model, perm); err != nil {
			return err
		}
	}
	return nil
}
