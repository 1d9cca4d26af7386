# The heapsift program: ordinary C++ that never runs inside malloc. The commands
# start programs with launch/, and read them by ledgers/ -> names/ -> profiles/.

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
    deps = [":commands"],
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
        [folder + "/**/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob([folder + "/**/*.h"]),
    # As distributions build, which the test stack of `check` relies on.
    copts = ["-fomit-frame-pointer"],
    visibility = ["//tests:__subpackages__"],
    deps = deps + [":text"],
) for folder, deps in {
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
    ],
    "commands": [
        ":launch",
        ":profiles",
        "//third_party:httplib",
        "//unwind:default_method_value",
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
        ":commands",
        "//third_party:gtest",
    ],
)
