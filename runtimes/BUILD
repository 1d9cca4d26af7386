# A folder for each runtime whose scripts' frames are read. LAYERS, at the root,
# has the order of these parts.

load("//base:runtime.bzl", "runtime_library")

package(default_visibility = ["//visibility:public"])

# Constants only, which the command shares.
cc_library(
    name = "table",
    hdrs = [
        "description.h",
        "table.h",
    ] + glob([
        "*/description.h",
        "*/layout.h",
    ]),
)

# They see only the memory that they are given.
runtime_library(
    name = "readers",
    srcs = glob([
        "*/frames.cc",
        "*/lines.cc",
    ]),
    hdrs = glob([
        "*/frames.h",
        "*/lines.h",
    ]),
    deps = ["//profiler:stacks"],
)

# The hooks call these, and these hook allocators, so they are built together.
filegroup(
    name = "drivers",
    srcs = glob([
        "driver*",
        "*/driver.*",
        "*/allocator.*",
    ]),
)

filegroup(
    name = "drivers_header",
    srcs = ["drivers.h"],
)
