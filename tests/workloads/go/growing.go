// Calls descend 2,020 times in 20 goroutines, whose stacks grow and move while the calls are open.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func descend(depth int) int {
	var ballast [64]int
	ballast[depth%64] = depth
	if depth == 0 {
		runtime.GC()
		return 0
	}
	runtime.Gosched()
	return descend(depth-1) + ballast[depth%64]
}

func main() {
	sums := make(chan int)
	for i := 0; i < 20; i++ {
		go func() { sums <- descend(100) }()
	}
	total := 0
	for i := 0; i < 20; i++ {
		total += <-sums
	}
	fmt.Println("total", total)
}
