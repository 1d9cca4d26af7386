load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "family")

process_test(
    name = "crowds_test",
    size = "medium",
    srcs = [
        "cleanup_test.cc",
        "crowd_test.cc",
        "crowd_test.h",
        "exit_profiles_test.cc",
        "listing_test.cc",
        "scale_test.cc",
    ],
    data = [":family"],
    deps = [
        "//profiler:ledger",
        "//profiler:test_ledgers",
        "//tests/harness:ledgers",
    ],
)
