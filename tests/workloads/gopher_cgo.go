// Built together with gopher.go, this adds a mode that spins in C.
package main

// #cgo CFLAGS: -O2
// __attribute__((noinline)) static void spin_in_c(void)
// {
// 	for (unsigned i = 0; i < 1000000; i++)
// 		__asm__ volatile("" : "+r"(i));
// }
import "C"

//go:noinline
func callC() {
	C.spin_in_c()
}

func init() {
	modes["c"] = callC
}
