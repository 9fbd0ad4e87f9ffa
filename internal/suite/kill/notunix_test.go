//go:build !unix

package kill

import "errors"

func useManyFiles(string) error { return errors.ErrUnsupported }
