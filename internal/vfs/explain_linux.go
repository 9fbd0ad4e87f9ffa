//go:build (amd64 || arm64) && !purego

package vfs

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Go runtime ends the process at a fault with "unexpected fault address",
// and gives no way to say more. So a few instructions go in front of its handler.
// They print the explanation if the address is ours, and then always jump to the
// runtime's handler, which goes on as it would have.

// The handler reads these.
//
//nolint:unused // the linter cannot see assembly
var (
	explainedStart, explainedBytes uintptr
	explanationText                string
	nextHandler                    uintptr
)

// handlerAddress returns the address of the handler, which is in assembly.
func handlerAddress() uintptr

// A sigaction is the kernel's struct of that name.
type sigaction struct{ handler, flags, restorer, mask uintptr }

func swapFaultAction(next, previous *sigaction) bool {
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGSEGV),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), unsafe.Sizeof(sigaction{}.mask), 0, 0)
	return errno == 0
}

func explainFaults(pages []byte, explanation string) {
	const withAddress = 4 // SA_SIGINFO
	var action sigaction
	if !swapFaultAction(nil, &action) || action.flags&withAddress == 0 {
		return
	}
	explainedStart, explainedBytes = uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages))
	explanationText, nextHandler = explanation, action.handler
	action.handler = handlerAddress()
	swapFaultAction(&action, nil)
}
