load("//base:runtime.bzl", "runtime_library")
load(":library.bzl", "preload_library")

exports_files(["exports.lds"])

runtime_library(
    name = "hooks",
    srcs = [
        "allocator.cc",
        "c_functions.cc",
        "cxx_operators.cc",
        "cxx_runtime.cc",
        "cxx_runtime.h",
        "hooks.cc",
        "operator_routes.cc",
        "startup.cc",
    ],
    hdrs = [
        "allocator.h",
        "hooks.h",
        "operator_hooks.h",
        "operator_routes.h",
        "startup.h",
    ],
    # Or the compiler may turn calloc into a call to itself.
    copts = [
        "-fno-builtin",
        "-fsized-deallocation",
    ],
    deps = [
        "//base",
        "//base:options",
        "//profiler",
        "//unwind",
    ],
    alwayslink = True,
)

preload_library(
    name = "libheapsift.so",
    visibility = ["//visibility:public"],
    deps = [":hooks"],
)
