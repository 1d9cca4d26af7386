package(default_visibility = ["//visibility:public"])

cc_library(
    name = "harness",
    testonly = True,
    srcs = [
        "files.cc",
        "process.cc",
        "profile.cc",
        "profiled_run.cc",
        "redis_server.cc",
    ],
    hdrs = [
        "files.h",
        "process.h",
        "profile.h",
        "profiled_run.h",
        "redis_server.h",
    ],
    copts = ["-O0"],
    data = ["//tests:pprof"],
    deps = [
        "//third_party:absl",
        "//third_party:gtest",
    ],
)

# Helpers for the programs that tests profile.
cc_library(
    name = "subject",
    testonly = True,
    hdrs = ["subject.h"],
)
