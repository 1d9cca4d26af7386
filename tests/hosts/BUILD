load("//base:runtime.bzl", "for_this_cpu")
load("//tests/harness:rules.bzl", "process_test")
load("//toolchain:cpu.bzl", "ONLY_X86_64")

exports_files(["portable.h"])

# scripts/matrix builds the same files for other C libraries.
COPTS = [
    "-g",
    "-fno-builtin",
    "-fno-optimize-sibling-calls",
]

cc_binary(
    name = "resident",
    testonly = True,
    srcs = [
        "portable.h",
        "resident.c",
    ] + for_this_cpu([
        "//tests/unwinders:handwritten_frames_aarch64.S",
        "//tests/unwinders:handwritten_frames_x86_64.S",
    ]),
    copts = COPTS,
    linkopts = ["-pthread"],
)

[cc_binary(
    name = name + ".so",
    testonly = True,
    srcs = [
        "plugin.c",
        "portable.h",
    ],
    copts = COPTS + ["-DPLUGIN_SITE=%sSite" % name.capitalize()],
    linkshared = True,
) for name in [
    "older",
    "newer",
]]

process_test(
    name = "hosts_test",
    data = [
        ":newer.so",
        ":older.so",
        ":resident",
        "//tests/why:holder",
    ],
    deps = [
        "//profiler:format",
        "//tests/confinement:filters",
        "//tests/defaults:jail",
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
        "//tests/harness:why",
    ],
)

cc_test(
    name = "code_scan_test",
    size = "small",
    srcs = ["code_scan_test.cc"],
    target_compatible_with = ONLY_X86_64,
    deps = [
        "//third_party:gtest",
        "//unwind",
    ],
)
