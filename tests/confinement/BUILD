load("//tests/harness:rules.bzl", "process_test", "subject_program")

cc_library(
    name = "filters",
    testonly = True,
    hdrs = ["filters.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/harness:subject"],
)

subject_program(
    name = "prisoner",
    deps = [
        ":filters",
        "//base",
    ],
)

subject_program(
    name = "launcher",
    deps = [":filters"],
)

process_test(
    name = "confinement_test",
    data = [
        ":launcher",
        ":prisoner",
    ],
    deps = [
        ":filters",
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
    ],
)
