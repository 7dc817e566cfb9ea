// A program that labels its work, and keeps a heap profile. Usage: requests MODE SECONDS
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

var sum uint64

// A variable, so that with_cgo.go can do the work in C.
var work = func(rounds uint64) {
	for i := uint64(0); i < rounds; i++ {
		sum = sum*31 + i
	}
}

func labelled(run func(), pairs ...string) {
	pprof.Do(context.Background(), pprof.Labels(pairs...), func(context.Context) { run() })
}

func tenants(request int) {
	for tenant, rounds := range map[string]uint64{"a": 700000, "b": 300000} {
		rounds := rounds
		labelled(func() { work(rounds) }, "tenant", tenant, "user", fmt.Sprint("secret", request))
	}
}

var newest *[2]string

// Splits and collapses the huge page that is being allocated from, as khugepaged does now and then.
func migrate() {
	const hugePage, cold, collapse = 2 << 20, 20, 25
	for range time.Tick(5 * time.Millisecond) {
		newest = new([2]string)
		page := uintptr(unsafe.Pointer(newest)) &^ (hugePage - 1)
		syscall.Syscall(syscall.SYS_MADVISE, page, uintptr(os.Getpagesize()), cold)
		syscall.Syscall(syscall.SYS_MADVISE, page, hugePage, collapse)
	}
}

func odd(int) {
	pairs := []string{"<b>&\"key", "</text><script>;\x1b[2J\n'\"\xff%41", "long", strings.Repeat("x", 300)}
	for i := 0; i < 15; i++ {
		pairs = append(pairs, fmt.Sprint("key", i), fmt.Sprint("value", i))
	}
	labelled(func() { work(10000000) }, pairs...)
}

//go:noinline
func slowWork() {
	for end := time.Now().Add(400 * time.Millisecond); time.Now().Before(end); {
		work(100000)
	}
}

//go:noinline
func slowWait() { time.Sleep(600 * time.Millisecond) }

// Of each thousand, one is slow.
func traces(request int) {
	labelled(func() {
		work(300000)
		if request%1000 == 500 {
			slowWork()
			slowWait()
		}
	}, "trace_id", fmt.Sprintf("%032x", 0xabc0000+request%1000), "span_id", fmt.Sprintf("%016x", request+1))
}

var kept [][]byte

func keep(size int) { kept = append(kept, make([]byte, size)) }

//go:noinline
func cache() {
	for i := 0; i < 150000; i++ {
		keep(1024)
	}
}

//go:noinline
func images(depth int) {
	if depth > 0 {
		images(depth - 1)
		return
	}
	for i := 0; i < 50; i++ {
		keep(1024000)
	}
}

//go:noinline
func garbage() {
	for i := 0; i < 100; i++ {
		keep(1 << 20)
		kept[len(kept)-1] = nil
	}
}

// Prints its own profile, and waits.
func heap() {
	cache()
	images(200)
	garbage()
	runtime.GC()
	runtime.GC()
	pprof.WriteHeapProfile(os.Stdout)
	os.Stdout.Close()
	os.Stdin.Read(make([]byte, 1))
}

func main() {
	seconds, _ := strconv.Atoi(os.Args[2])
	end := time.Now().Add(time.Duration(seconds) * time.Second)
	if os.Args[1] == "heap" {
		heap()
	}
	if os.Args[1] == "migrating" {
		go migrate()
		os.Args[1] = "tenants"
	}
	handle := map[string]func(int){"tenants": tenants, "odd": odd, "traces": traces}[os.Args[1]]
	for request := 0; handle != nil && time.Now().Before(end); request++ {
		handle(request)
	}
}
