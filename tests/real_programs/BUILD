load("//tests/harness:rules.bzl", "process_test")

process_test(
    name = "real_programs_test",
    deps = ["//tests/harness:allocators"],
)
