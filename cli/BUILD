# The heapsift program: ordinary C++ that never runs inside malloc.

package(default_visibility = ["//cli:__subpackages__"])

cc_binary(
    name = "heapsift",
    srcs = ["main.cc"],
    # CLI11 compiles much faster unoptimised, and parses a few words once.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    data = [
        "//malloc_hooks:libheapsift.so",
        "//malloc_hooks:libheapsift_jemalloc.so",
        "//malloc_hooks:libheapsift_tcmalloc.so",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":ledger_commands",
        ":run",
        ":text",
        "//cli/serve",
        "//cli/top",
    ],
)

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = [
        "exit_status.h",
        "text.h",
    ],
    deps = ["//third_party:absl"],
)

cc_library(
    name = "executable",
    srcs = ["executable.cc"],
    hdrs = ["executable.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//third_party:absl",
        "//third_party:elf",
    ],
)

cc_library(
    name = "preload",
    srcs = ["preload.cc"],
    hdrs = ["preload.h"],
    deps = ["//third_party:absl"],
)

cc_library(
    name = "allocator",
    srcs = [
        "allocator.cc",
        "loader.cc",
        "loader.h",
    ],
    hdrs = ["allocator.h"],
    deps = [
        ":executable",
        ":preload",
        "//base",
        "//base:options",
        "//third_party:absl",
    ],
)

cc_library(
    name = "profile_reader",
    srcs = [
        "profile_reader.cc",
        "proto_message.cc",
        "proto_message.h",
    ],
    hdrs = ["profile_reader.h"],
    deps = [
        "//third_party:absl",
        "//third_party:zlib",
    ],
)

cc_library(
    name = "summary",
    srcs = [
        "run_profiles.cc",
        "sites.cc",
        "summary.cc",
    ],
    hdrs = [
        "run_profiles.h",
        "sites.h",
        "summary.h",
    ],
    deps = [
        ":profile_reader",
        ":text",
        "//third_party:absl",
    ],
)

# From another process's ledger to a named snapshot.
cc_library(
    name = "ledger",
    srcs = [
        "dwarf_lines.cc",
        "dwarf_lines.h",
        "ledger_file.cc",
        "ledger_search.cc",
        "module_files.cc",
        "module_files.h",
        "perf_map.cc",
        "perf_map.h",
        "proc.cc",
        "symbolizer.cc",
        "user.cc",
    ],
    hdrs = [
        "ledger_file.h",
        "proc.h",
        "symbolizer.h",
        "user.h",
    ],
    deps = [
        ":text",
        "//base",
        "//base:options",
        "//profiler:output",
        "//third_party:absl",
        "//third_party:dw",
    ],
)

cc_library(
    name = "name_cache",
    srcs = ["name_cache.cc"],
    hdrs = ["name_cache.h"],
    deps = [
        ":ledger",
        "//third_party:absl",
    ],
)

cc_library(
    name = "profile_output",
    srcs = ["profile_output.cc"],
    hdrs = ["profile_output.h"],
    deps = [
        ":ledger",
        "//base",
        "//profiler:output",
        "//third_party:absl",
    ],
)

cc_library(
    name = "ledger_commands",
    srcs = [
        "dump.cc",
        "ps.cc",
        "set.cc",
    ],
    hdrs = [
        "dump.h",
        "ps.h",
        "set.h",
    ],
    deps = [
        ":ledger",
        ":profile_output",
        ":text",
        "//base",
        "//base:options",
        "//third_party:absl",
    ],
)

cc_library(
    name = "run",
    srcs = [
        "child_process.cc",
        "child_process.h",
        "recovery.cc",
        "recovery.h",
        "run.cc",
    ],
    hdrs = [
        "run.h",
        "variable_flags.h",
    ],
    deps = [
        ":allocator",
        ":executable",
        ":ledger",
        ":preload",
        ":profile_output",
        ":summary",
        ":text",
        "//base",
        "//base:options",
        "//third_party:absl",
    ],
)

cc_test(
    name = "cli_test",
    size = "small",
    srcs = [
        "profile_reader_test.cc",
        "summary_test.cc",
    ],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        ":profile_reader",
        ":summary",
        ":text",
        "//third_party:gtest",
        "//third_party:zlib",
    ],
)
