load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "two_leaks")

process_test(
    name = "pipeline_test",
    srcs = [
        "metrics_test.cc",
        "processes_test.cc",
        "stored_test.cc",
    ],
    data = glob(["testdata/*"]) + [
        ":two_leaks",
        "//tests/growth:many_stacks",
    ],
    deps = [
        "//cli:serve",
        "//tests/harness:why",
    ],
)
