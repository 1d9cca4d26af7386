load("//tests/harness:rules.bzl", "process_test")

COPTS = [
    "-g",
    "-fno-builtin",
    "-fno-optimize-sibling-calls",
]

# scripts/matrix builds it for other versions of glibc.
cc_binary(
    name = "patient",
    testonly = True,
    srcs = [
        "patient.c",
        "//tests/hosts:portable.h",
    ],
    copts = COPTS,
    linkopts = [
        "-ldl",
        "-pthread",
    ],
)

[cc_binary(
    name = name,
    testonly = True,
    srcs = [
        "pool_library.c",
        "//tests/hosts:portable.h",
    ],
    copts = COPTS,
    linkopts = linkopts,
    linkshared = True,
) for name, linkopts in {
    "libpool.so": [],
    "libstripped.so": ["-s"],
}.items()]

process_test(
    name = "advice_test",
    srcs = [
        "allocators_test.cc",
        "glibc_test.cc",
        "parts_test.cc",
        "patient.cc",
        "patient.h",
        "python_test.cc",
    ],
    data = [
        "patient.py",
        ":libpool.so",
        ":libstripped.so",
        ":patient",
    ],
    deps = [
        "//tests/harness:allocators",
        "//tests/harness:why",
    ],
)
