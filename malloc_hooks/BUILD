load("//base:runtime.bzl", "RUNTIME_COPTS", "runtime_library")
load(":library.bzl", "preload_library")

exports_files(["exports.lds"])

HOOK_SOURCES = [
    "allocator.cc",
    "c_functions.cc",
    "cxx_operators.cc",
    "cxx_runtime.cc",
    "hooks.cc",
    "operator_routes.cc",
    "startup.cc",
]

HOOK_DEPS = [
    "//base",
    "//base:options",
    "//profiler",
    "//unwind",
    "//unwind:default_method_value",
]

# Or the compiler may turn calloc into a call to itself.
HOOK_COPTS = [
    "-fno-builtin",
    "-fsized-deallocation",
]

runtime_library(
    name = "hooks",
    srcs = HOOK_SOURCES,
    hdrs = glob(["*.h"]),
    copts = HOOK_COPTS,
    deps = HOOK_DEPS,
    alwayslink = True,
)

preload_library(
    name = "libheapsift.so",
    visibility = ["//visibility:public"],
    deps = [":hooks"],
)

# The shim again, with frame pointers in the files that are on the stack during a
# walk. Their objects take the place of those in the archives.
preload_library(
    name = "libheapsift_frame_pointers.so",
    testonly = True,
    srcs = glob(["*.h"]) + HOOK_SOURCES + [
        "//profiler:profiler.cc",
        "//unwind:unwinder.cc",
    ],
    copts = RUNTIME_COPTS + HOOK_COPTS + ["-fno-omit-frame-pointer"],
    visibility = ["//tests:__subpackages__"],
    deps = HOOK_DEPS,
)
