load("//tests/harness:rules.bzl", "process_test", "subject_program")

# Or Perl pprof charges the helpers that are inlined into a site.
NO_INLINE_FRAMES = ["-g0"]

FULL_GPERFTOOLS = [
    "-Wl,--no-as-needed",
    "-ltcmalloc",
]

subject_program(
    name = "workload",
    copts = NO_INLINE_FRAMES,
)

subject_program(
    name = "workload_with_gperftools",
    srcs = ["workload.cc"],
    copts = NO_INLINE_FRAMES,
    linkopts = FULL_GPERFTOOLS,
)

subject_program(
    name = "api_user",
    copts = NO_INLINE_FRAMES,
    linkopts = FULL_GPERFTOOLS,
)

subject_program(
    name = "api_user_relinked",
    srcs = [
        "api_user.cc",
        "//malloc_hooks:libheapsift_tcmalloc.so",
    ],
    copts = NO_INLINE_FRAMES,
    linkopts = ["-ltcmalloc_minimal"],
)

process_test(
    name = "gperftools_test",
    srcs = [
        "api_test.cc",
        "heap_files.cc",
        "heap_files.h",
        "variables_test.cc",
    ],
    data = [
        ":api_user",
        ":api_user_relinked",
        ":workload",
        ":workload_with_gperftools",
        "//malloc_hooks:libheapsift_tcmalloc.so",
    ],
)
