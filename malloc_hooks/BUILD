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

# What the three libraries share.
HOOK_SOURCES = glob(
    [
        "**/*.cc",
        "**/*.h",
    ],
    exclude = ["backends/*/*"],
)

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
    copts = HOOK_COPTS,
    deps = HOOK_DEPS,
    alwayslink = True,
)

[runtime_library(
    name = backend,
    srcs = glob(["backends/%s/*" % backend]),
    copts = HOOK_COPTS,
    deps = deps + [":hooks"],
    alwayslink = True,
) for backend, deps in {
    "jemalloc": [],
    "shim": [],
    "tcmalloc": ["//third_party:tcmalloc_minimal"],
}.items()]

[preload_library(
    name = name,
    visibility = ["//visibility:public"],
    deps = [backend],
) for name, backend in [
    ("libheapsift.so", ":shim"),
    ("libheapsift_jemalloc.so", ":jemalloc"),
    ("libheapsift_tcmalloc.so", ":tcmalloc"),
]]

# The shim again, with frame pointers in the files that are on the stack during a
# walk. Their objects take the place of those in the archives.
preload_library(
    name = "libheapsift_frame_pointers.so",
    testonly = True,
    srcs = HOOK_SOURCES + [
        "backends/shim/backend.cc",
        "//profiler:profiler.cc",
        "//unwind:unwinder.cc",
    ],
    copts = RUNTIME_COPTS + HOOK_COPTS + ["-fno-omit-frame-pointer"],
    visibility = ["//tests:__subpackages__"],
    deps = HOOK_DEPS,
)
