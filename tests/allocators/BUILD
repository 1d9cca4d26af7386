load("//tests/harness:rules.bzl", "ALLOCATOR_LINKOPTS", "process_test", "subject_program")

OWN_FUNCTION_CALLERS = {
    "mallocx_caller": "jemalloc",
    "mi_caller": "mimalloc",
    "tc_caller": "tcmalloc",
}

# Each is a program, and a plugin whose main plugin_runner calls.
[subject_program(
    name = caller + suffix,
    srcs = [caller + ".cc"],
    linkopts = [ALLOCATOR_LINKOPTS[allocator]],
    linkshared = suffix != "",
    deps = ["//tests/harness:entry_points"],
) for caller, allocator in OWN_FUNCTION_CALLERS.items() for suffix in [
    "",
    ".so",
]]

subject_program(name = "plugin_runner")

subject_program(name = "name_prober")

subject_program(
    name = "early_resolver",
    linkopts = [
        ALLOCATOR_LINKOPTS["jemalloc"],
        "-Wl,-z,now",
    ],
)

subject_program(
    name = "libwiper.so",
    srcs = ["wiper.cc"],
    linkshared = True,
)

subject_program(
    name = "tc_edges",
    linkopts = [ALLOCATOR_LINKOPTS["tcmalloc"]],
)

subject_program(
    name = "statistics",
    linkopts = [ALLOCATOR_LINKOPTS["tcmalloc"]],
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
        "own_functions_test.cc",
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
        ":early_resolver",
        ":libwiper.so",
        ":name_prober",
        ":plugin_runner",
        ":statistics",
        ":tc_edges",
    ] + [":imports_" + function for function in IMPORTS] + [
        ":" + caller + suffix
        for caller in OWN_FUNCTION_CALLERS
        for suffix in [
            "",
            ".so",
        ]
    ],
    deps = ["//tests/harness:allocators"],
)
