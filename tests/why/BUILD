load("//tests/harness:rules.bzl", "process_test")

cc_binary(
    name = "holder",
    testonly = True,
    srcs = [
        "holder.c",
        "//tests/hosts:portable.h",
    ],
    copts = [
        "-g",
        "-fno-builtin",
        "-fno-optimize-sibling-calls",
    ],
    linkopts = ["-pthread"],
    visibility = ["//tests:__subpackages__"],
)

process_test(
    name = "why_test",
    srcs = [
        "accounts_test.cc",
        "holder_test.h",
        "targets_test.cc",
    ],
    data = [
        "holder.c",
        ":holder",
    ],
    deps = [
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
        "//tests/harness:why",
    ],
)

process_test(
    name = "services_test",
    # Another test's PostgreSQL would take a share of this one's PSS.
    tags = ["exclusive"],
    deps = [
        "//tests/harness:allocators",
        "//tests/harness:postgres_server",
        "//tests/harness:why",
    ],
)
