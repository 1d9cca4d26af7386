load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "old_timer")

subject_program(
    name = "plugin.so",
    srcs = ["plugin.cc"],
    linkshared = True,
)

process_test(
    name = "long_lives_test",
    data = [
        ":old_timer",
        ":plugin.so",
        "//cli:heapsift",
    ],
    deps = ["//tests/harness:allocators"],
)
