load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(
    name = "actor",
    deps = ["//malloc_hooks:api"],
)

cc_binary(
    name = "c_caller",
    testonly = True,
    srcs = ["c_caller.c"],
    copts = [
        "-std=c99",
        "-pedantic",
        "-fno-builtin",
    ],
    deps = ["//malloc_hooks:api"],
)

# For the full numbers of kills and children, add
# --test_env=LONG_TESTS=1 --test_timeout=1800.
process_test(
    name = "ledger_test",
    srcs = [
        "actor_test.cc",
        "actor_test.h",
        "api_test.cc",
        "faults_test.cc",
        "killed_test.cc",
        "running_test.cc",
        "triggers_test.cc",
    ],
    data = [
        ":actor",
        ":c_caller",
    ],
    deps = [
        "//profiler:snapshot",
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
        "//tests/harness:memory_cgroup",
    ],
)

subject_program(
    name = "sweller",
    deps = ["//tests/confinement:filters"],
)

process_test(
    name = "kernel_test",
    data = [":sweller"],
    deps = [
        "//profiler:snapshot",
        "//tests/harness:ledgers",
    ],
)

subject_program(name = "appender")

process_test(
    name = "ages_test",
    data = [":appender"],
    deps = [
        "//profiler:snapshot",
        "//tests/harness:ledgers",
    ],
)
