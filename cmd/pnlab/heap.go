package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// floorBytes of memory that is never touched raise, at no cost, the 4 MB from which Go collects garbage, which falls inside most small solves.
const floorBytes = 16 << 20

// expectLive puts off the first collection, which would find nothing, by so many bytes that will stay in use. Later ones are as usual.
func expectLive(bytes int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const goal = 4 << 20 // the first one, at 100%
	debug.SetGCPercent(int(100 * (5*floorBytes/2 + min(bytes, 64<<20)) / goal))
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, 100)
}

// reserveStack, given −1, grows a new goroutine's stack at once and touches none of it. Each doubling under
// deep calls would read those functions' tables from the binary, which takes a tenth of a small solve.
//
//go:noinline
func reserveStack(i int) {
	if i >= 0 {
		var frame [48 << 10]byte
		runtime.KeepAlive(&frame[i])
	}
}
