// Usage: gopher MODE SECONDS. Spins in main.outer;main.hot, or keeps the runtime busy.
package main

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

var (
	sink  int
	modes = map[string]func(){"spin": outer, "busy": busy, "inlined": host}
)

//go:noinline
func hot() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func outer() {
	hot()
}

func inner(i int) {
	sink = (sink/(i|1) + i) * i % (i | 3) // in inner
}

func middle() {
	for i := 0; i < 1000000; i++ {
		inner(i) // in middle
	}
}

//go:noinline
func host() {
	middle() // in host
}

type tree struct{ left, right *tree }

//go:noinline
func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

//go:noinline
func descend(depth int) int {
	var room [64]int
	if depth > 0 {
		room[depth%64] = descend(depth - 1)
	}
	return room[sink&63]
}

// Garbage collection, stack growth, scheduling, the vDSO and system calls.
func busy() {
	done := make(chan *tree)
	for i := 0; i < 4; i++ {
		go func() {
			descend(40)
			for j := 0; j < 200; j++ {
				time.Now()
				os.Getppid()
			}
			runtime.Gosched()
			done <- grow(12)
		}()
	}
	for i := 0; i < 4; i++ {
		<-done
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		modes[os.Args[1]]()
	}
}
