// It has a hot call of a function that is too large to be inlined without a profile.
package main

import "time"

var sum uint64

func large(x uint64) uint64 {
	for i := 0; i < 4; i++ {
		x = x*31 + x>>3 ^ x<<5 + x>>7 ^ x<<9 + x>>11 ^ x<<13 + x>>15 ^ x<<17
		x = x*33 + x>>2 ^ x<<4 + x>>6 ^ x<<8 + x>>10 ^ x<<12 + x>>14 ^ x<<16
	}
	return x
}

//go:noinline
func hot() {
	for i := uint64(0); i < 100000; i++ {
		sum += large(sum + i) // the hot call
	}
}

func main() {
	sum = large(7) // the cold call
	for end := time.Now().Add(time.Minute); time.Now().Before(end); {
		hot()
	}
}
