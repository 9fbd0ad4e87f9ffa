package vfs

// ReservePages returns address space that faults when it is touched, and is
// never given back, or nil if the process has none to spare. Where the system
// allows, such a fault prints the explanation first. It may be called once.
func ReservePages(size int, explanation string) []byte {
	if spareAddressSpace()/addressSpaceParts < int64(size) {
		return nil
	}
	pages := reservePages(size)
	if pages != nil {
		explainFaults(pages, explanation+"\n")
	}
	return pages
}

// FillPages copies data to an offset in reserved pages, and leaves those that it
// touches readable but not writable.
func FillPages(pages []byte, offset int, data []byte) error {
	touched := pages[offset&^int(pageBytes-1) : offset+len(data)]
	if err := allowWriting(touched); err != nil {
		return err
	}
	copy(pages[offset:], data)
	return forbidWriting(touched)
}
