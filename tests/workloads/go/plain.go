// A program that knows nothing of profiling. Usage: plain MODE NUMBER
package main

import (
	"bufio"
	"fmt"
	"math/rand"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var sum uint64

//go:noinline
func prices() {
	for i := uint64(0); i < 300000; i++ {
		sum = sum*31 + i
	}
}

//go:noinline
func taxes() {
	for i := uint64(0); i < 100000; i++ {
		sum = sum*31 + i
	}
}

var leaves = [2]func(){prices, taxes}

// The compiler inlines these three.
func totals(leaf func())   { leaf() }
func checkout(leaf func()) { totals(leaf) } // in checkout
func route(leaf func())    { checkout(leaf) }

//go:noinline
func serve(end time.Time) {
	for time.Now().Before(end) {
		for _, leaf := range leaves {
			route(leaf)
		}
	}
}

var kept [64][]byte

//go:noinline
func small(i int) { kept[i%64] = make([]byte, 64) }

//go:noinline
func medium(i int) { kept[i%64] = make([]byte, 1024) }

//go:noinline
func large(i int) { kept[i%64] = make([]byte, 1<<18) }

// Half, three tenths and a fifth of each 1.25 MB.
//
//go:noinline
func allocate(rounds int, pause time.Duration) {
	for round := 0; round < rounds; round++ {
		for i := 0; i < 10240; i++ {
			small(i)
		}
		for i := 0; i < 384; i++ {
			medium(i)
		}
		large(round)
		time.Sleep(pause)
	}
}

//go:noinline
func onChannel(never chan int) { <-never }

//go:noinline
func onMutex(held *sync.Mutex) { held.Lock() }

//go:noinline
func onNetwork(listener net.Listener) { listener.Accept() }

//go:noinline
func inSystemCall(pipe int) {
	for {
		syscall.Read(pipe, make([]byte, 1))
	}
}

//go:noinline
func descend(depth int, never chan int) {
	if depth > 0 {
		descend(depth-1, never)
	}
	<-never
}

//go:noinline
func shortly() { time.Sleep(time.Duration(rand.Intn(10)) * time.Millisecond) }

//go:noinline
func longer() { time.Sleep(time.Duration(rand.Intn(10)) * 3 * time.Millisecond) }

// 6 tenths wait on a channel and 3 for a mutex. The last takes turns between two sleeps.
func park(count int) {
	never, held, pipe := make(chan int), &sync.Mutex{}, make([]int, 2)
	held.Lock()
	for i := 0; i < count/10; i++ {
		for j := 0; j < 6; j++ {
			go onChannel(never)
		}
		for j := 0; j < 3; j++ {
			go onMutex(held)
		}
		go func(sleeps bool) {
			for sleeps {
				shortly()
				longer()
			}
			select {}
		}(i < 100)
	}
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go onNetwork(listener)
	syscall.Pipe(pipe)
	go inSystemCall(pipe[0])
	go descend(200, never)
}

func main() {
	number, _ := strconv.Atoi(os.Args[2])
	input := bufio.NewReader(os.Stdin)
	if len(os.Args) > 3 {
		input.ReadByte()
	}
	began := time.Now()
	switch os.Args[1] {
	case "chain":
		serve(began.Add(time.Duration(number) * time.Second))
	case "allocate":
		allocate(number, 0)
		fmt.Println(time.Since(began).Seconds())
	case "bursts":
		for i := 0; i < 3; i++ {
			allocate(number, 0)
			time.Sleep(time.Second)
		}
	case "finalize":
		runtime.SetFinalizer(new([64]byte), func(*[64]byte) {
			fmt.Println("ready")
			onChannel(nil)
		})
		runtime.GC()
		runtime.GC()
		input.ReadByte()
	case "trickle":
		allocate(number, 50*time.Millisecond)
		fmt.Println("done")
		input.ReadByte()
	case "park":
		park(number)
		time.Sleep(200 * time.Millisecond)
		fmt.Println("ready")
		input.ReadByte()
	}
}
