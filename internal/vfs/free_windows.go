package vfs

import "golang.org/x/sys/windows"

func (d *diskFolder) FreeBytes() (int64, error) {
	var available uint64                                      // to this user, so quotas count
	name, err := windows.UTF16PtrFromString(d.resolved + `\`) // a share's name must end so
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, nil, nil)
	}
	if err != nil {
		return 0, pathError("GetDiskFreeSpaceEx", d.path, err)
	}
	return int64(min(available, Unlimited)), nil
}
