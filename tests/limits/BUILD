load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "tenant")

process_test(
    name = "limits_test",
    data = [":tenant"],
    deps = [
        "//cli:system",
        "//tests/harness:ledgers",
        "//tests/harness:memory_cgroup",
    ],
)
