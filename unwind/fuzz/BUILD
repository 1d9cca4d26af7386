load(":rules.bzl", "fuzz_target")

package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

# What any fuzz target may use.
cc_library(
    name = "support",
    srcs = ["guarded_pages.cc"],
    hdrs = [
        "bytes.h",
        "fuzz_target.h",
        "guarded_pages.h",
    ],
    deps = [
        "//base",
        "//unwind:core",
    ],
)

cc_library(
    name = "libfuzzer_driver",
    srcs = ["libfuzzer_driver.cc"],
    tags = ["manual"],
    deps = [":support"],
    alwayslink = True,
)

cc_library(
    name = "property_driver",
    srcs = ["property_driver.cc"],
    copts = ["-O0"],
    deps = [
        ":support",
        "//third_party:gtest",
    ],
    alwayslink = True,
)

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
    deps = [
        ":support",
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
