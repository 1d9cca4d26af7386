#ifndef HEAPSIFT_BASE_SPARSE_H_
#define HEAPSIFT_BASE_SPARSE_H_

// For a large static array that starts as zeroes, and of which most processes
// use little or nothing. The first touch of a page costs as much as thousands
// of instructions, so the libraries keep these apart from the small variables,
// which then share one page.
#define HEAPSIFT_SPARSE [[gnu::section(".bss.sparse")]]

#endif  // HEAPSIFT_BASE_SPARSE_H_
