load("//tests/fuzz:rules.bzl", "fuzz_target")

cc_library(
    name = "made_host",
    testonly = True,
    srcs = ["made_host.cc"],
    hdrs = ["made_host.h"],
    deps = [
        "//cli:layout",
        "//tests/fuzz:support",
    ],
)

fuzz_target(
    name = "heap",
    srcs = ["heap_target.cc"],
    deps = [":made_host"],
)

fuzz_target(
    name = "holders",
    srcs = ["holders_target.cc"],
    deps = [
        ":made_host",
        "//cli:holders",
    ],
)
