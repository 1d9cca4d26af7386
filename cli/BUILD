# The heapsift program: ordinary C++ that never runs inside malloc. Each folder
# is a target, and LAYERS gives their order.

load("//base:runtime.bzl", "for_this_cpu")
load("//toolchain:one_unit.bzl", "one_unit_library", "test_by_folder")
load(":embed.bzl", "embed_text")

exports_files(["version.h"])

# Bazel would pass --start-lib, which GNU ld lacks.
NOT_GOLD = ["-supports_start_end_lib"]

cc_binary(
    name = "heapsift",
    srcs = [
        "command_line.cc",
        "command_line.h",
        "main.cc",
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
    features = NOT_GOLD,
    # Static, so that the one file runs on any Linux. Sanitizers need the loader.
    linkopts = select({
        ":sanitized": [],
        "//conditions:default": [
            "-fuse-ld=bfd",  # gold has no static PIE.
            "-static-pie",
        ],
    }),
    visibility = ["//visibility:public"],
    deps = [
        ":check",
        ":commands",
        ":serve",
        ":usage",
    ],
)

# A cross-build could not run `heapsift`, so this is a program of its own. It is
# built for the host, and so must depend on no more than the tables.
cc_binary(
    name = "generate_reference",
    # Or `//...` would build it for the target too.
    tags = ["manual"],
    visibility = [
        "//:__pkg__",
        "//packaging:__pkg__",
    ],
    deps = [":reference"],
)

one_unit_library(
    name = "reference",
    srcs = glob(["reference/*.cc"]),
    hdrs = glob(["reference/*.h"]),
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    tags = ["manual"],
    deps = [":usage"],
)

config_setting(
    name = "sanitized",
    define_values = {"sanitized": "true"},
)

# What `check` profiles. It must start under any loader, so it takes nothing
# from a C++ runtime, a sanitizer or a recent glibc.
cc_binary(
    name = "test_stacks",
    srcs = [
        "test_program/stacks.cc",
        "test_program/stacks.h",
    ],
    copts = [
        "-O2",
        "-fno-exceptions",
        "-fno-sanitize=all",
        "-fno-stack-protector",
        # As distributions build.
        "-fomit-frame-pointer",
    ],
    features = NOT_GOLD,
    linkopts = [
        "-fno-sanitize=all",
        "-fuse-ld=bfd",
        "-s",
        "-Wl,--wrap=__libc_start_main",
        "-Wl,--as-needed",
    ],
    local_defines = select({
        "//toolchain:aarch64": ["FIRST_GLIBC=GLIBC_2.17"],
        "//conditions:default": ["FIRST_GLIBC=GLIBC_2.2.5"],
    }),
)

genrule(
    name = "embed_test_program",
    srcs = [":test_stacks"],
    outs = ["test_program_image.cc"],
    cmd = """{
        echo '#include "cli/test_program/image.h"'
        echo 'static const unsigned char kBytes[] = {'
        od -An -v -tu1 $< | sed -E 's/[0-9]+/&,/g'
        echo '};'
        echo 'const std::span<const unsigned char> heapsift::cli::kTestProgramImage = kBytes;'
    } >$@""",
)

cc_library(
    name = "test_program_image",
    srcs = ["test_program_image.cc"],
    hdrs = glob(["test_program/*.h"]),
)

PAGE = "cli/render/page/"

embed_text(
    name = "report_assets",
    srcs = glob(["render/page/*"]),
    header = "render/page_assets.h",
    texts = {
        # From Debian's node-d3.
        "kD3": "/usr/share/nodejs/d3/dist/d3.min.js",
        "kPageHtml": PAGE + "page.html",
        "kPageScript": PAGE + "{elements,tables,timeline,flame,page}.js",
        "kPageStyle": PAGE + "page.css",
    },
)

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = [
        "text.h",
        "version.h",
    ],
    deps = [
        "//base",
        "//third_party:absl",
    ],
)

[one_unit_library(
    name = folder,
    srcs = glob(
        [folder + "/*.cc"],
        exclude = ["**/*_test.cc"],
    ),
    hdrs = glob([folder + "/*.h"]),
    visibility = [
        "//cli/fuzz:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = deps,
) for folder, deps in {
    "usage": ["//third_party:absl"],
    "model": [
        "//profiler:encoders",
        "//third_party:absl",
    ],
    "system": [
        ":model",
        ":text",
    ],
    "layout": [":system"],
    "symbols": [
        ":system",
        "//third_party:dw",
        "//third_party:iberty",
        "//third_party:lzma",
        "//third_party:zlib",
    ],
    "holders": [
        ":layout",
        ":symbols",
    ],
    "sources": [
        ":holders",
        "//profiler:ledger",
        "//third_party:protozero",
    ],
    "analysis": [":model"],
    "render": [
        ":analysis",
        ":report_assets",
        ":sources",
        "//third_party:deflate",
    ],
    "launch": [
        ":system",
        ":usage",
        "//base:options",
        "//third_party:elf",
    ],
    "check": [
        ":launch",
        ":render",
        ":test_program_image",
        "//unwind:default_method_value",
    ],
    "serve": [
        ":render",
        "//third_party:beast",
    ],
    "gate": [
        ":launch",
        ":render",
    ],
    "commands": [
        ":attach",
        ":gate",
    ],
    "testing": [":render"],
}.items()]

# Its files are chosen by the CPU, and so are compiled one by one.
cc_library(
    name = "attach",
    srcs = for_this_cpu(glob(
        ["attach/*.cc"],
        exclude = ["**/*_test.cc"],
    )),
    hdrs = glob(["attach/*.h"]),
    deps = [
        ":layout",
        ":symbols",
    ],
)

test_by_folder(
    name = "cli_test",
    size = "medium",
    srcs = glob(["**/*_test.cc"]),
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        ":gate",
        ":serve",
        ":testing",
        ":usage",
        "//third_party:gtest",
        "//unwind:default_method_value",
    ],
)
