load("//base:runtime.bzl", "RUNTIME_COPTS")
load("//tests/harness:rules.bzl", "subject_program")

cc_library(
    name = "tally",
    testonly = True,
    hdrs = ["tally.h"],
)

cc_binary(
    name = "libcompare.so",
    testonly = True,
    srcs = ["compare.cc"],
    copts = RUNTIME_COPTS + ["-fno-builtin"],
    linkshared = True,
    deps = [
        ":tally",
        "//base",
        "//unwind",
    ],
)

subject_program(
    name = "interrupted",
    deps = [":tally"],
)

cc_test(
    name = "differential_test",
    size = "small",
    srcs = ["differential_test.cc"],
    copts = ["-O0"],
    data = [
        ":interrupted",
        ":libcompare.so",
    ],
    deps = [
        ":tally",
        "//tests/harness",
    ],
)
