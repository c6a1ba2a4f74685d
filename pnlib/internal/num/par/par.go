// Package par spreads numbered tasks over the cores. Callers cut their work
// into tasks by its size alone, so results do not depend on the thread count.
package par

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Workers is the bound on the worker numbers that For and Ordered pass on.
func Workers() int { return runtime.GOMAXPROCS(0) }

// For runs do(worker, task) for every task below n and waits for them all.
// No two concurrent calls share a worker number, so it may index scratch space.
// A panic in a task is raised again in the caller.
func For(n int, do func(worker, task int)) {
	workers := min(n, Workers())
	if workers <= 1 {
		for task := range n {
			do(0, task)
		}
		return
	}
	var (
		next, ended atomic.Int64
		pending     sync.WaitGroup
		fault       atomic.Pointer[any]
	)
	// Waiting on tasks, not on workers, spares short loops a thread's wake-up time.
	pending.Add(n)
	run := func(worker, task int) {
		defer pending.Done()
		defer ended.Add(1)
		defer func() {
			if cause := recover(); cause != nil {
				kept := cause
				fault.CompareAndSwap(nil, &kept)
			}
		}()
		do(worker, task)
	}
	drain := func(worker int) {
		for task := int(next.Add(1)) - 1; task < n; task = int(next.Add(1)) - 1 {
			run(worker, task)
		}
	}
	started := false
	for worker := 1; worker < workers; worker++ {
		if box := &boxes[worker%len(boxes)]; worker >= len(boxes) || !box.job.CompareAndSwap(&waiting, &drain) {
			go box.serve(worker, drain)
			started = true
		}
	}
	if started { // the newest goroutine waits in a slot that other threads are slow to steal from
		go func() {}()
	}
	drain(0)
	spin(func() bool { return ended.Load() == int64(n) })
	pending.Wait()
	if cause := fault.Load(); cause != nil {
		panic(*cause)
	}
}

// patience is how long a thread stays awake for more work. Waking it takes about as long, and loops tend to follow each other closely.
const patience = 50 * time.Microsecond

// spin returns once done holds or the patience has run out.
func spin(done func() bool) {
	for start := time.Now(); !done() && time.Since(start) < patience; {
	}
}

// mailbox passes a loop to the goroutine that last worked under one number. It holds nil, waiting, or that loop.
type mailbox struct {
	job atomic.Pointer[func(worker int)]
	_   [120]byte // a cache line to itself
}

var (
	boxes   [64]mailbox
	waiting func(worker int)
)

// serve works on a loop, and on those that follow it promptly.
func (m *mailbox) serve(worker int, drain func(worker int)) {
	for drain(worker); worker < len(boxes) && m.job.CompareAndSwap(nil, &waiting); drain(worker) {
		spin(func() bool { return m.job.Load() != &waiting })
		job := m.job.Swap(nil)
		if job == &waiting {
			return
		}
		drain = *job
	}
}

// Ordered is For with a second step, commit, that follows each task on the
// same worker and runs in task order, one at a time. Sums made in commit are
// therefore reproducible.
func Ordered(n int, do, commit func(worker, task int)) {
	var turn atomic.Int64
	passed := sync.NewCond(new(sync.Mutex))
	For(n, func(worker, task int) {
		mine := func() bool { return turn.Load() == int64(task) }
		await := func() {
			if spin(mine); mine() {
				return
			}
			passed.L.Lock()
			defer passed.L.Unlock()
			for !mine() {
				passed.Wait()
			}
		}
		defer func() {
			await()
			passed.L.Lock()
			turn.Add(1)
			passed.L.Unlock()
			passed.Broadcast()
		}()
		do(worker, task)
		await()
		commit(worker, task)
	})
}

// Ranges runs do on consecutive ranges [lo, hi) of at most size items that cover [0, n).
func Ranges(n, size int, do func(worker, lo, hi int)) {
	For((n+size-1)/size, func(worker, task int) {
		do(worker, task*size, min(n, (task+1)*size))
	})
}
