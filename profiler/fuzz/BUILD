load("//tests/fuzz:rules.bzl", "fuzz_target")

fuzz_target(
    name = "elf",
    srcs = [
        "elf_builder.cc",
        "elf_builder.h",
        "elf_target.cc",
    ],
    test_srcs = ["elf_test.cc"],
    deps = [
        "//base",
        "//profiler:names",
        "//unwind:core",
    ],
)

fuzz_target(
    name = "ledger",
    srcs = ["ledger_target.cc"],
    deps = [
        "//profiler:encoders",
        "//profiler:sampling",
        "//profiler:tables",
        "//profiler:test_ledgers",
    ],
)
