// Two Go functions leak through the same wrapper of malloc.
package main

// #include <stdlib.h>
import "C"

//go:noinline
func bigLeak() { C.malloc(48 << 20) }

//go:noinline
func smallLeak() { C.malloc(16 << 20) }

func main() {
	bigLeak()
	smallLeak()
}
