package main

import (
	"syscall"
	"unsafe"
)

// hugePagesAfter asks for huge pages in the heap that follows a block that is never touched. Go maps its heap 4 MB at a
// time, so that much is there already. Small commands live in it, and would spend a third of their time on page faults.
func hugePagesAfter(block []byte) {
	const hugePage = 2 << 20
	end := uintptr(unsafe.Pointer(&block[0])) + uintptr(len(block))
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, end&^(hugePage-1), 5*hugePage, syscall.MADV_HUGEPAGE) // only advice, so failure does not matter
}
