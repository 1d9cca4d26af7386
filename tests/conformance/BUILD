load("//tests/harness:rules.bzl", "ALLOCATOR_LINKOPTS", "SUBJECT_COPTS", "process_test", "subject_program")

cc_library(
    name = "new_failures",
    testonly = True,
    srcs = ["new_failures.cc"],
    hdrs = ["new_failures.h"],
    copts = SUBJECT_COPTS,
    deps = [
        "//tests/harness:entry_points",
        "//tests/harness:subject",
    ],
    alwayslink = True,
)

cc_library(
    name = "checks",
    testonly = True,
    srcs = ["conformance.cc"],
    copts = SUBJECT_COPTS,
    deps = [
        ":new_failures",
        "//tests/harness:entry_points",
        "//tests/harness:subject",
    ],
)

subject_program(
    name = "conformance",
    srcs = [],
    deps = [":checks"],
)

[subject_program(
    name = "conformance_" + allocator,
    srcs = [],
    linkopts = [flag],
    deps = [":checks"],
) for allocator, flag in ALLOCATOR_LINKOPTS.items()]

subject_program(
    name = "edges",
    deps = ["//tests/harness:entry_points"],
)

subject_program(
    name = "c_host",
    copts = ["-fno-exceptions"],
    # Drops the C++ runtime that Bazel adds.
    linkopts = ["-Wl,--as-needed"],
)

subject_program(
    name = "plugin.so",
    srcs = [],
    linkshared = True,
    deps = [":new_failures"],
)

subject_program(
    name = "plugin_with_own_runtime.so",
    srcs = [],
    linkopts = [
        "-l:libstdc++.a",
        "-Wl,--as-needed",
    ],
    linkshared = True,
    deps = [":new_failures"],
)

# Each replaces one pair of operators, and relies on the others to call it.
REPLACEMENTS = [
    "plain",
    "array",
    "aligned",
]

cc_library(
    name = "operator_caller",
    testonly = True,
    srcs = ["operator_caller.cc"],
    copts = SUBJECT_COPTS,
    deps = [
        "//tests/harness:entry_points",
        "//tests/harness:subject",
    ],
    alwayslink = True,
)

[cc_library(
    name = "replace_" + kind,
    testonly = True,
    srcs = [
        "replace_%s.cc" % kind,
        "traced_heap.h",
    ],
    copts = SUBJECT_COPTS + ["-Wno-sized-deallocation"],
    deps = ["//tests/harness:subject"],
    alwayslink = True,
) for kind in REPLACEMENTS]

[[
    subject_program(
        name = kind + "_in_executable",
        srcs = [],
        deps = [
            ":operator_caller",
            ":replace_" + kind,
        ],
    ),
    subject_program(
        name = kind + "_in_plugin.so",
        srcs = [],
        linkshared = True,
        deps = [
            ":operator_caller",
            ":replace_" + kind,
        ],
    ),
    subject_program(
        name = "lib%s_operators.so" % kind,
        srcs = [],
        linkshared = True,
        deps = [":replace_" + kind],
    ),
    subject_program(
        name = kind + "_in_library",
        srcs = [":lib%s_operators.so" % kind],
        deps = [":operator_caller"],
    ),
] for kind in REPLACEMENTS]

process_test(
    name = "conformance_test",
    srcs = [
        "conformance_test.cc",
        "edges_test.cc",
    ],
    data = [
        ":c_host",
        ":conformance",
        ":edges",
        ":plugin.so",
        ":plugin_with_own_runtime.so",
    ] + [kind + place for kind in REPLACEMENTS for place in [
        "_in_executable",
        "_in_library",
        "_in_plugin.so",
    ]] + ["conformance_" + allocator for allocator in ALLOCATOR_LINKOPTS],
    deps = [
        "//tests/harness:allocators",
    ],
)
