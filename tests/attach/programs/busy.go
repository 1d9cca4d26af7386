// Goroutines that allocate in Go's heap and in malloc's, and print each round.
package main

// #include <stdlib.h>
import "C"

import (
	"fmt"
	"strings"
	"unsafe"
)

func work(number int) {
	for {
		for i := 0; i < 2000; i++ {
			text := strings.Repeat("x", i)
			copied := C.CString(text)
			if C.GoString(copied) != text {
				panic("the copy differs")
			}
			C.free(unsafe.Pointer(copied))
		}
		fmt.Println("worker", number)
	}
}

func main() {
	go work(2)
	go work(1)
	work(0)
}
