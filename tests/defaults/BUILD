load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "holdout")

subject_program(name = "mapper")

subject_program(
    name = "jailer",
    linkopts = ["-lseccomp"],
)

cc_library(
    name = "jail",
    testonly = True,
    hdrs = ["jail.h"],
    data = [":jailer"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/harness:process"],
)

process_test(
    name = "defaults_test",
    size = "large",
    srcs = [
        "defaults_test.cc",
        "defaults_test.h",
        "evidence_test.cc",
        "footprint_test.cc",
        "traces_test.cc",
    ],
    data = [
        ":holdout",
        ":mapper",
    ],
    deps = [
        ":jail",
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
        "//tests/harness:postgres_server",
        "//tests/harness:why",
    ],
)
