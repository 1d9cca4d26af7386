load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(
    name = "libearly.so",
    srcs = [
        "early_library.cc",
        "early_library.h",
    ],
    linkshared = True,
)

subject_program(
    name = "start_and_exit",
    srcs = [
        "early_library.h",
        "start_and_exit.cc",
        ":libearly.so",
    ],
)

subject_program(name = "forker")

process_test(
    name = "lifecycle_test",
    srcs = [
        "fork_test.cc",
        "start_and_exit_test.cc",
    ],
    data = [
        ":forker",
        ":start_and_exit",
    ],
    deps = ["//tests/harness:ledgers"],
)
