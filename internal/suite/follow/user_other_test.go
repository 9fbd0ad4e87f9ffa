//go:build !unix

package follow

func becomeUser(int) error { return nil }
