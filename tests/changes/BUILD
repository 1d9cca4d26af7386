load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "changer")

# `diff`, churn and the page, on real programs and beside real peers.
process_test(
    name = "changes_test",
    size = "large",
    srcs = [
        "changes_test.h",
        "churn_test.cc",
        "diff_test.cc",
        "page_test.cc",
    ],
    data = glob(["programs/*"]) + [":changer"],
    deps = [
        "//tests/harness:browser",
        "//tests/harness:memory_cgroup",
        "//tests/harness:why",
    ],
)
