package vfs

import "errors"

// WebAssembly cannot protect memory, so no pages are ever reserved.

func reservePages(int) []byte { return nil }

func allowWriting([]byte) error  { return errors.ErrUnsupported }
func forbidWriting([]byte) error { return errors.ErrUnsupported }

// RevokePages has no pages to revoke.
func RevokePages([]byte) {}
