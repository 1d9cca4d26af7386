cc_binary(
    name = "malloc_workload",
    srcs = ["malloc_workload.cc"],
    # The compiler must keep each call and each frame.
    copts = [
        "-fno-builtin",
        "-fno-optimize-sibling-calls",
        "-fsized-deallocation",
    ],
)

cc_binary(
    name = "malloc_benchmark",
    testonly = True,
    srcs = ["malloc_benchmark.cc"],
    data = [
        ":malloc_workload",
        "//malloc_hooks:libheapsift.so",
    ],
    deps = [
        "//tests/harness:process",
        "//third_party:benchmark",
    ],
)
