load("//tests/fuzz:rules.bzl", "fuzz_target")
load("//toolchain:cpu.bzl", "ONLY_X86_64")

package(default_testonly = True)

cc_library(
    name = "fake_process",
    srcs = [
        "fake_code.cc",
        "fake_process.cc",
        "table_builder.cc",
    ],
    hdrs = [
        "fake_code.h",
        "fake_process.h",
        "table_builder.h",
    ],
    # Its tables name that CPU's registers.
    target_compatible_with = ONLY_X86_64,
    deps = [
        "//tests/fuzz:support",
        "//base",
        "//unwind:core",
    ],
)

fuzz_target(
    name = "cfi",
    srcs = ["cfi_target.cc"],
    test_srcs = [
        "dwarf_test.cc",
        "rows_test.cc",
    ],
    deps = [
        ":fake_process",
        "//unwind:core",
    ],
)

fuzz_target(
    name = "walker",
    srcs = ["walker_target.cc"],
    deps = [
        ":fake_process",
        "//unwind:core",
    ],
)
