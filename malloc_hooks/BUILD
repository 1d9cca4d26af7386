load("//base:runtime.bzl", "RUNTIME_COPTS", "runtime_library")
load(":library.bzl", "HOOK_COPTS", "preload_library")

exports_files([
    "exports.lds",
    "heapsift.h",
])

# The C API as programs see it: <heapsift/heapsift.h>, with nothing to link.
cc_library(
    name = "api",
    hdrs = ["heapsift.h"],
    include_prefix = "heapsift",
    strip_include_prefix = "/malloc_hooks",
    visibility = ["//visibility:public"],
)

HOOK_SOURCES = [
    "allocator.cc",
    "c_api.cc",
    "c_functions.cc",
    "cxx_operators.cc",
    "cxx_runtime.cc",
    "dump_signal.cc",
    "gperftools_environment.cc",
    "guarded_allocator.cc",
    "hooks.cc",
    "no_exceptions.cc",
    "operator_routes.cc",
    "signal_functions.cc",
    "slow_path.cc",
    "startup.cc",
]

HOOK_DEPS = [
    "//base",
    "//base:options",
    "//profiler",
    "//unwind",
    "//unwind:default_method_value",
]

runtime_library(
    name = "hooks",
    srcs = HOOK_SOURCES,
    hdrs = glob(["*.h"]),
    copts = HOOK_COPTS,
    visibility = [":__subpackages__"],
    deps = HOOK_DEPS,
    alwayslink = True,
)

[runtime_library(
    name = backend,
    srcs = ["backend_%s.cc" % backend],
    copts = HOOK_COPTS,
    deps = [":hooks"],
    alwayslink = True,
) for backend in [
    "jemalloc",
    "shim",
]]

[preload_library(
    name = name,
    visibility = ["//visibility:public"],
    deps = [backend],
) for name, backend in [
    ("libheapsift.so", ":shim"),
    ("libheapsift_jemalloc.so", ":jemalloc"),
    ("libheapsift_tcmalloc.so", "//malloc_hooks/tcmalloc"),
]]

# The shim again, with frame pointers in the files that are on the stack during a
# walk. Their objects take the place of those in the archives.
preload_library(
    name = "libheapsift_frame_pointers.so",
    testonly = True,
    srcs = glob(["*.h"]) + HOOK_SOURCES + [
        "backend_shim.cc",
        "//profiler:profiler.cc",
        "//unwind:unwinder.cc",
    ],
    copts = RUNTIME_COPTS + HOOK_COPTS + ["-fno-omit-frame-pointer"],
    visibility = ["//tests:__subpackages__"],
    deps = HOOK_DEPS,
)
