load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(
    name = "known_totals",
    copts = ["-fno-omit-frame-pointer"],
    deps = ["//tests/harness:entry_points"],
)

subject_program(name = "table_filler")

process_test(
    name = "accuracy_test",
    srcs = [
        "estimates_test.cc",
        "memory_cap_test.cc",
    ],
    data = [
        ":known_totals",
        ":table_filler",
    ],
)
