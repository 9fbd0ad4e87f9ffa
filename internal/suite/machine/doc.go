// Package machine holds the store to its promises under what operators and
// systems do to a running program: folders that are renamed, removed or half
// copied, owners and modes, limits on descriptors and address space, and the
// settings of the environment.
package machine
