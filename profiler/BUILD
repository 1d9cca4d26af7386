# Data flows sampling -> tables -> ledger -> snapshot -> names -> encoders.

load("//base:runtime.bzl", "runtime_library")

package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//malloc_hooks:__subpackages__",
    "//profiler:__subpackages__",
    "//tests:__subpackages__",
])

# The layout that the tables write and a snapshot reads.
runtime_library(
    name = "records",
    hdrs = ["records.h"],
    deps = [
        "//base",
        "//base:options",
        "//unwind:core",
    ],
)

# A stage is a folder. It knows nothing of the process that it runs in, so the
# CLI shares those that read.
[runtime_library(
    name = stage,
    srcs = glob(
        [stage + "/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob([stage + "/*.h"]),
    visibility = None if stage in ("sampling", "tables") else ["//visibility:public"],
    deps = deps,
) for stage, deps in {
    "sampling": [":records"],
    "tables": [
        ":ledger",
        ":sampling",
        "//unwind",
    ],
    "ledger": [":snapshot"],
    "snapshot": [":records"],
    "names": [":snapshot"],
    "encoders": [
        ":names",
        "//third_party:zlib",
    ],
}.items()]

# The one profiler of a process, which drives the stages.
runtime_library(
    name = "profiler",
    srcs = glob(
        [
            "dumps/*.cc",
            "errors/*.cc",
            "*.cc",
        ],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob(
        [
            "dumps/*.h",
            "errors/*.h",
            "*.h",
        ],
        exclude = ["records.h"],
    ),
    deps = [
        ":encoders",
        ":tables",
        "//third_party:absl_demangle",
    ],
)

cc_test(
    name = "profiler_test",
    size = "small",
    srcs = glob(["*/*_test.cc"]),
    data = glob(["snapshot/testdata/*"]),
    deps = [
        ":tables",
        "//third_party:gtest",
    ],
)

# scripts/sanitize runs it under ThreadSanitizer.
cc_test(
    name = "concurrency_test",
    size = "small",
    srcs = ["concurrency_test.cc"],
    deps = [
        ":profiler",
        "//third_party:gtest",
    ],
)

# For the test build with frame pointers.
exports_files(["profiler.cc"])
