load("//base:runtime.bzl", "RUNTIME_COPTS", "for_this_cpu", "runtime_library")
load(":library.bzl", "HOOK_COPTS", "export_list", "library_link", "preload_library")

exports_files(["heapsift.h"])

export_list(
    name = "exports.lds",
    table = "hook_table.h",
)

# The C API as programs see it: <heapsift/heapsift.h>, with nothing to link.
cc_library(
    name = "api",
    hdrs = ["heapsift.h"],
    include_prefix = "heapsift",
    strip_include_prefix = "/malloc_hooks",
    visibility = ["//visibility:public"],
)

# LAYERS, at the root, has the order of all this.
TCMALLOC_ONLY = glob(
    ["gperftools/*"],
    exclude = ["gperftools/environment.*"],
)

# What the two libraries share, by target.
SHARED_SOURCES = {
    "hooks": glob([
        "*.cc",
        "*.h",
    ]) + ["//runtimes:drivers"],
    "operators": glob(["operators/*"]),
    "gperftools": glob(["gperftools/environment.*"]),
    "attach": glob(["attach/*"]),
    "startup": glob(["startup/*"]),
}

HOOK_DEPS = [
    "//profiler:recorder",
    "//runtimes:readers",
    "//unwind:default_method_value",
]

[runtime_library(
    name = name,
    srcs = sources,
    hdrs = [source for source in sources if source.endswith(".h")] + ["//runtimes:drivers_header"],
    copts = HOOK_COPTS,
    deps = deps,
    alwayslink = True,
) for name, sources, deps in [
    ("hooks", SHARED_SOURCES["hooks"], HOOK_DEPS),
    ("operators", SHARED_SOURCES["operators"], [":hooks"]),
    ("gperftools", SHARED_SOURCES["gperftools"], [":operators"]),
    ("attach", SHARED_SOURCES["attach"], [":gperftools"]),
    ("startup", SHARED_SOURCES["startup"], [":attach"]),
    ("shim", glob(["backends/shim/*"]), [":startup"]),
    (
        "tcmalloc",
        glob(["backends/tcmalloc/*"]) + TCMALLOC_ONLY,
        [
            ":startup",
            "//third_party:tcmalloc_minimal",
        ],
    ),
]]

runtime_library(
    name = "stack_guard",
    srcs = ["link/stack_guard_aarch64.cc"],
    alwayslink = True,
)

[preload_library(
    name = name,
    visibility = ["//visibility:public"],
    deps = [backend],
) for name, backend in [
    ("libheapsift.so", ":shim"),
    ("libheapsift_tcmalloc.so", ":tcmalloc"),
]]

library_link(
    name = "libheapsift_jemalloc.so",
    library = ":libheapsift.so",
    visibility = ["//visibility:public"],
)

# The shim again, with frame pointers in the files that are on the stack during a
# walk. Their objects take the place of those in the archives.
preload_library(
    name = "libheapsift_frame_pointers.so",
    testonly = True,
    srcs = for_this_cpu([source for part in SHARED_SOURCES.values() for source in part]) + [
        "backends/shim/backend.cc",
        "//profiler:recorder/recorder.cc",
        "//unwind:unwinder.cc",
    ],
    copts = RUNTIME_COPTS + HOOK_COPTS + ["-fno-omit-frame-pointer"],
    visibility = ["//tests:__subpackages__"],
    deps = HOOK_DEPS,
)
