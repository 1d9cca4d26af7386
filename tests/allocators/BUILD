load("//tests/harness:rules.bzl", "ALLOCATOR_LINKOPTS", "SUBJECT_COPTS", "process_test", "subject_program")

subject_program(
    name = "tc_caller",
    linkopts = [ALLOCATOR_LINKOPTS["tcmalloc"]],
    deps = ["//tests/harness:entry_points"],
)

subject_program(
    name = "tc_edges",
    linkopts = [ALLOCATOR_LINKOPTS["tcmalloc"]],
)

subject_program(
    name = "statistics",
    linkopts = [ALLOCATOR_LINKOPTS["tcmalloc"]],
)

cc_library(
    name = "mallocx_scenarios",
    testonly = True,
    srcs = ["mallocx_caller.cc"],
    copts = SUBJECT_COPTS,
    deps = [
        "//tests/harness:entry_points",
        "//tests/harness:subject",
    ],
)

subject_program(
    name = "mallocx_caller",
    srcs = [],
    linkopts = [ALLOCATOR_LINKOPTS["jemalloc"]],
    deps = [":mallocx_scenarios"],
)

subject_program(
    name = "mallocx_caller_without_jemalloc",
    srcs = ["//malloc_hooks:libheapsift_jemalloc.so"],
    deps = [":mallocx_scenarios"],
)

IMPORTS = [
    "dallocx",
    "mallocx",
    "nallocx",
    "rallocx",
    "sdallocx",
    "xallocx",
]

[subject_program(
    name = "imports_" + function,
    srcs = ["leaker.cc"],
    copts = ["-DIMPORT=" + function],
    linkopts = [ALLOCATOR_LINKOPTS["jemalloc"]],
) for function in IMPORTS]

subject_program(
    name = "debugged",
    copts = ["-fno-exceptions"],
    # Drops the C++ runtime that Bazel adds.
    linkopts = ["-Wl,--as-needed"],
)

subject_program(name = "copier")

subject_program(
    name = "libcopying_allocator.so",
    srcs = ["copying_allocator.cc"],
    linkopts = [ALLOCATOR_LINKOPTS["mimalloc"]],
    linkshared = True,
)

subject_program(
    name = "reallocf_caller",
    linkopts = [ALLOCATOR_LINKOPTS["mimalloc"]],
)

subject_program(name = "deep_host")

subject_program(
    name = "deep_plugin.so",
    srcs = ["deep_plugin.cc"],
    linkshared = True,
)

subject_program(name = "leaker")

subject_program(
    name = "leaker_with_static_tcmalloc",
    srcs = ["leaker.cc"],
    linkopts = ["-l:libtcmalloc_minimal.a"],
)

subject_program(
    name = "leaker_with_forwarder",
    srcs = [
        "forwarder.cc",
        "leaker.cc",
    ],
)

subject_program(
    name = "libforwarder.so",
    srcs = ["forwarder.cc"],
    linkshared = True,
)

process_test(
    name = "allocators_test",
    srcs = [
        "bypass_test.cc",
        "deep_binding_test.cc",
        "jemalloc_test.cc",
        "malloc_debug_test.cc",
        "mimalloc_test.cc",
        "replacement_test.cc",
        "subjects.h",
    ],
    data = [
        ":copier",
        ":debugged",
        ":deep_host",
        ":deep_plugin.so",
        ":leaker",
        ":leaker_with_forwarder",
        ":leaker_with_static_tcmalloc",
        ":libcopying_allocator.so",
        ":libforwarder.so",
        ":mallocx_caller",
        ":mallocx_caller_without_jemalloc",
        ":reallocf_caller",
        ":statistics",
        ":tc_caller",
        ":tc_edges",
    ] + [":imports_" + function for function in IMPORTS],
    deps = [
        "//tests/harness:allocators",
        "//tests/memory_errors:failure_reports",
    ],
)
