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
        ":statistics",
        "//tests/harness:process",
        "//third_party:benchmark",
    ],
)

cc_library(
    name = "statistics",
    hdrs = ["statistics.h"],
)

# fp and Abseil need frame pointers, so this one has them. The other shows cfi
# on code as distributions build it.
[cc_binary(
    name = name,
    srcs = [
        "unwind_benchmark.cc",
        # The first frame of each walk needs a frame pointer too.
        "//unwind:unwinder.cc",
    ],
    copts = [
        flag,
        "-fno-optimize-sibling-calls",
        "-ftls-model=initial-exec",
    ],
    linkopts = ["-labsl_stacktrace"],
    deps = [
        ":statistics",
        "//third_party:benchmark",
        "//unwind",
    ],
) for name, flag in [
    ("unwind_benchmark", "-fno-omit-frame-pointer"),
    ("unwind_benchmark_no_frame_pointers", "-fomit-frame-pointer"),
]]
