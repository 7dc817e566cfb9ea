// Usage: serve_profiles. Serves net/http/pprof on a loopback port, which it prints.
// A request for /swap frees what `shrink` allocated, and calls `grow`.
// One for /tenants starts two goroutines with the label tenant=a&b, and one with tenant=c.
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	_ "net/http/pprof"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

const blockSize = 1 << 16

var old, young [][]byte

//go:noinline
func shrink() {
	for i := 0; i < 30; i++ {
		old = append(old, make([]byte, blockSize))
	}
}

//go:noinline
func grow() {
	for i := 0; i < 50; i++ {
		young = append(young, make([]byte, blockSize))
	}
}

//go:noinline
func wait(lock *sync.Mutex) {
	lock.Lock()
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	shrink()

	var lock sync.Mutex
	lock.Lock()
	for i := 0; i < 7; i++ {
		go wait(&lock)
	}
	<-time.After(10 * time.Millisecond)
	runtime.GC()

	http.HandleFunc("/swap", func(http.ResponseWriter, *http.Request) {
		old = nil
		grow()
		// A heap profile lags behind by up to two collections.
		runtime.GC()
		runtime.GC()
	})
	http.HandleFunc("/tenants", func(http.ResponseWriter, *http.Request) {
		for _, tenant := range []string{"a&b", "c", "a&b"} {
			pprof.Do(context.Background(), pprof.Labels("tenant", tenant),
				func(context.Context) { go wait(&lock) })
		}
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	panic(http.Serve(listener, nil))
}
