load("//toolchain:one_unit.bzl", "one_unit_library")
load(":rules.bzl", "SUBJECT_COPTS")

package(default_visibility = ["//visibility:public"])

one_unit_library(
    name = "harness",
    testonly = True,
    srcs = [
        "nginx_server.cc",
        "profile.cc",
        "profiled_run.cc",
        "redis_server.cc",
    ],
    hdrs = [
        "nginx_server.h",
        "profile.h",
        "profiled_run.h",
        "redis_server.h",
    ],
    copts = ["-O0"],
    data = ["//tests:pprof"],
    deps = [
        ":process",
        "//third_party:absl",
        "//third_party:gtest",
    ],
)

# The part that benchmarks use too.
cc_library(
    name = "process",
    testonly = True,
    srcs = [
        "emulator.cc",
        "files.cc",
        "process.cc",
    ],
    hdrs = [
        "emulator.h",
        "files.h",
        "process.h",
    ],
    copts = ["-O0"],
    deps = ["//third_party:absl"],
)

# Helpers for the programs that tests profile.
cc_library(
    name = "subject",
    testonly = True,
    hdrs = ["subject.h"],
)

cc_library(
    name = "entry_points",
    testonly = True,
    srcs = ["entry_points.cc"],
    hdrs = ["entry_points.h"],
    copts = SUBJECT_COPTS,
    deps = [":subject"],
)

cc_library(
    name = "allocators",
    testonly = True,
    srcs = ["allocators.cc"],
    hdrs = ["allocators.h"],
    copts = ["-O0"],
    data = [
        "//malloc_hooks:libheapsift_jemalloc.so",
        "//malloc_hooks:libheapsift_tcmalloc.so",
    ],
    deps = [
        ":harness",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "ledgers",
    testonly = True,
    srcs = ["ledgers.cc"],
    hdrs = ["ledgers.h"],
    copts = ["-O0"],
    data = ["//cli:heapsift"],
    deps = [":harness"],
)

cc_library(
    name = "why",
    testonly = True,
    srcs = ["why.cc"],
    hdrs = ["why.h"],
    copts = ["-O0"],
    data = ["//cli:heapsift"],
    deps = [":harness"],
)

cc_library(
    name = "postgres_server",
    testonly = True,
    srcs = ["postgres_server.cc"],
    hdrs = ["postgres_server.h"],
    copts = ["-O0"],
    deps = [":harness"],
)

cc_library(
    name = "ssh_server",
    testonly = True,
    srcs = ["ssh_server.cc"],
    hdrs = ["ssh_server.h"],
    copts = ["-O0"],
    deps = [":harness"],
)

cc_library(
    name = "memory_cgroup",
    testonly = True,
    srcs = ["memory_cgroup.cc"],
    hdrs = ["memory_cgroup.h"],
    copts = ["-O0"],
    deps = [":harness"],
)

exports_files(["subject.h"])

cc_library(
    name = "browser",
    testonly = True,
    srcs = ["browser.cc"],
    hdrs = ["browser.h"],
    copts = ["-O0"],
    deps = [
        ":harness",
        "//third_party:httplib",
    ],
)
