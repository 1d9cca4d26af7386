load("//tests/harness:rules.bzl", "ALLOCATOR_LINKOPTS", "process_test", "subject_program")

subject_program(name = "command")

subject_program(name = "own_malloc")

subject_program(
    name = "print_preload",
    linkopts = [ALLOCATOR_LINKOPTS["jemalloc"]],
)

# Bazel's flags make every binary a dynamic PIE.
[genrule(
    name = "build_" + name,
    srcs = ["malloc_address.cc"],
    outs = [name],
    cmd = "g++ %s -o $@ $<" % flags,
) for name, flags in {
    "non_pie": "-fno-pie -no-pie",
    "static_pie": "-static-pie",
}.items()]

process_test(
    name = "run_test",
    size = "small",
    srcs = [
        "allocator_test.cc",
        "check_host_test.cc",
        "check_test.cc",
        "empty_result_test.cc",
        "heapsift_check.h",
        "heapsift_run.h",
        "run_test.cc",
        "signals_test.cc",
    ],
    data = [
        ":command",
        ":non_pie",
        ":own_malloc",
        ":print_preload",
        ":static_pie",
        "//cli:heapsift",
        "//examples:leaky_server",
    ],
    deps = [
        "//cli:launch",
        "//tests/harness:allocators",
    ],
)

subject_program(name = "service")

process_test(
    name = "ledger_commands_test",
    size = "medium",
    srcs = [
        "bad_input_test.cc",
        "dump_test.cc",
        "heapsift_run.h",
        "ledger_commands.h",
        "names_test.cc",
        "trust_test.cc",
    ],
    data = [
        ":command",
        ":service",
        "//cli:heapsift",
    ],
    deps = [
        "//profiler:snapshot",
        "//tests/harness:ledgers",
    ],
)

process_test(
    name = "empty_root_test",
    size = "small",
    data = [
        "//cli:heapsift",
        "//tests/serve:service",
    ],
)

process_test(
    name = "supplement_test",
    size = "small",
    srcs = [
        "heapsift_run.h",
        "ledger_commands.h",
        "supplement_test.cc",
    ],
    data = [
        ":command",
        ":service",
        "//cli:heapsift",
    ],
    deps = [
        "//tests/harness:ledgers",
        "//third_party:httplib",
    ],
)
