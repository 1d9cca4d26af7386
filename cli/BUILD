# The heapsift program: ordinary C++ that never runs inside malloc. Each folder
# is a target, and LAYERS gives their order.

COMMANDS = [
    ":commands",
    ":commands/check",
    ":commands/run",
    ":commands/serve",
    ":commands/top",
]

cc_binary(
    name = "heapsift",
    srcs = [
        "main.cc",
        "version.h",
    ],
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
    # Where the tarball keeps the libraries that only Debian 12 has. The old
    # kind of tag also covers what they load in turn.
    linkopts = ["-Wl,--disable-new-dtags,-rpath,$$ORIGIN/../lib/heapsift"],
    visibility = ["//visibility:public"],
    deps = COMMANDS,
)

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = [
        "exit_status.h",
        "text.h",
    ],
    deps = [
        "//base",
        "//third_party:absl",
    ],
)

[cc_library(
    name = folder,
    srcs = glob(
        [folder + "/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob([folder + "/*.h"]),
    # As distributions build, which the test stack of `check` relies on.
    copts = ["-fomit-frame-pointer"],
    visibility = ["//tests:__subpackages__"],
    deps = deps + [":text"],
) for folder, deps in {
    "analysis": ["//profiler:encoders"],
    "launch": [
        "//base:options",
        "//third_party:elf",
    ],
    "ledgers": ["//profiler:snapshot"],
    "names": [
        ":ledgers",
        "//profiler:names",
        "//third_party:dw",
    ],
    "profiles": [
        ":names",
        "//profiler:encoders",
        "//third_party:protozero",
        "//third_party:zlib",
    ],
    "commands": [":profiles"],
    "commands/check": [
        ":launch",
        ":profiles",
        "//unwind:default_method_value",
    ],
    "commands/run": [
        ":analysis",
        ":launch",
        ":profiles",
    ],
    "commands/serve": [
        ":profiles",
        "//third_party:httplib",
    ],
    "commands/top": [
        ":analysis",
        ":names",
    ],
}.items()]

cc_test(
    name = "cli_test",
    size = "small",
    srcs = glob(["**/*_test.cc"]),
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        ":analysis",
        ":commands/run",
        ":profiles",
        "//third_party:gtest",
    ],
)
