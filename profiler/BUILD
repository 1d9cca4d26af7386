# Each folder is one target. LAYERS, at the root, has their order.

load("//base:runtime.bzl", "runtime_library")
load("//toolchain:one_unit.bzl", "test_by_folder")

package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//malloc_hooks:__subpackages__",
    "//profiler:__subpackages__",
    "//runtimes:__subpackages__",
    "//tests:__subpackages__",
])

# These know nothing of the process that they run in, so the command shares them.
READERS = {
    "format": [
        "//base",
        "//base:options",
    ],
    "snapshot": [":format"],
    "names": [
        ":snapshot",
        "//unwind:core",
    ],
    "encoders": [":names"],
}

# The writer, which does not depend on a reader.
WRITERS = {
    "process": [
        ":format",
        "//unwind",
    ],
    "sampling": [":format"],
    "ledger": [":format"],
    "tables": [
        ":ledger",
        "//unwind",
    ],
    "stacks": [":process"],
}

# The features, which do not know each other, and what drives them.
FEATURES = {
    "reports": [
        ":encoders",
        ":process",
        ":tables",
        "//third_party:absl_demangle",
    ],
    "dumps": [
        ":encoders",
        ":process",
    ],
    "guards": [
        ":reports",
        ":sampling",
    ],
    "failures": [":reports"],
    "recorder": [
        ":dumps",
        ":failures",
        ":guards",
        ":stacks",
    ],
}

[runtime_library(
    name = folder,
    srcs = glob(
        [folder + "/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob([folder + "/*.h"]),
    visibility = ["//visibility:public"] if folder in READERS or folder == "ledger" else None,
    deps = deps,
) for folder, deps in READERS.items() + WRITERS.items() + FEATURES.items()]

cc_library(
    name = "test_ledgers",
    testonly = True,
    srcs = ["snapshot/testing/ledgers.cc"],
    hdrs = ["snapshot/testing/ledgers.h"],
    data = glob(["snapshot/testdata/*"]),
    deps = [":format"],
)

test_by_folder(
    name = "profiler_test",
    size = "medium",
    srcs = glob(
        ["*/*_test.cc"],
        exclude = [
            "fuzz/*",
            "recorder/*",
        ],
    ),
    deps = [
        ":encoders",
        ":process",
        ":stacks",
        ":sampling",
        ":snapshot",
        ":tables",
        ":test_ledgers",
        "//third_party:gtest",
        "//third_party:zlib",
    ],
)

# scripts/sanitize runs it under ThreadSanitizer.
cc_test(
    name = "concurrency_test",
    size = "small",
    srcs = ["recorder/concurrency_test.cc"],
    deps = [
        ":recorder",
        "//third_party:gtest",
    ],
)

# For the test build with frame pointers.
exports_files(["recorder/recorder.cc"])
