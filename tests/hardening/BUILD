load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "prober")

process_test(
    name = "hardening_test",
    data = [":prober"],
    deps = ["//tests/harness:allocators"],
)
