load("//tests/fuzz:rules.bzl", "fuzz_target")

fuzz_target(
    name = "heap",
    srcs = ["heap_target.cc"],
    deps = ["//cli:layout"],
)
