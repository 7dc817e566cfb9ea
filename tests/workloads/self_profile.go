// Usage: self_profile FOLDER. Writes Go's own CPU, heap, block, mutex and goroutine profiles.
package main

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

// Small enough to be inlined.
func mix(value uint64) uint64 {
	return (value ^ value>>7) * 0x9e3779b97f4a7c15 % 1000003
}

//go:noinline
func checksum(rounds int) (value uint64) {
	for i := 0; i < rounds; i++ {
		value = mix(value + uint64(i))
	}
	kept = append(kept, make([]byte, 4096+value%512))
	return value
}

//go:noinline
func descend(levels int) {
	if levels > 0 {
		descend(levels - 1)
	}
	checksum(300000)
}

//go:noinline
func parse(lock *sync.Mutex) {
	lock.Lock()
	descend(3)
	time.Sleep(time.Millisecond)
	lock.Unlock()
}

//go:noinline
func load(lock *sync.Mutex) {
	lock.Lock()
	checksum(1000000)
	lock.Unlock()
}

func create(name string) *os.File {
	file, err := os.Create(filepath.Join(os.Args[1], name+".pprof"))
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 2048
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	if err := pprof.StartCPUProfile(create("cpu")); err != nil {
		panic(err)
	}

	var lock sync.Mutex
	var group sync.WaitGroup
	for _, work := range []func(*sync.Mutex){parse, load, parse, load} {
		group.Add(1)
		go func(work func(*sync.Mutex)) {
			for round := 0; round < 25; round++ {
				work(&lock)
			}
			group.Done()
			select {}
		}(work)
	}
	group.Wait()
	pprof.StopCPUProfile()

	runtime.GC()
	for _, name := range []string{"heap", "block", "mutex", "goroutine"} {
		if err := pprof.Lookup(name).WriteTo(create(name), 0); err != nil {
			panic(err)
		}
	}
}
