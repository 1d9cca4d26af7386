# Programs use these as @heapsift//:malloc and @heapsift//:tcmalloc.
load(":library.bzl", "linked_library")

linked_library(
    name = "malloc",
    file = "libheapsift.so",
)

linked_library(
    name = "tcmalloc",
    file = "libheapsift_tcmalloc.so",
)
