load("//tests/harness:rules.bzl", "ALLOCATOR_LINKOPTS", "process_test", "subject_program")

subject_program(
    name = "toggler",
    srcs = [
        "toggler.cc",
        "//malloc_hooks:libheapsift_tcmalloc.so",
    ],
)

subject_program(
    name = "mimalloc_caller",
    linkopts = [ALLOCATOR_LINKOPTS["mimalloc"]],
)

subject_program(name = "plugin_swapper")

[subject_program(
    name = name + "_plugin.so",
    srcs = ["plugin.cc"],
    copts = [
        "-g0",
        "-DPLUGIN_SITE=%sSite" % name.capitalize(),
    ],
    linkshared = True,
) for name in [
    "older",
    "newer",
]]

process_test(
    name = "services_test",
    srcs = [
        "drop_in_test.cc",
        "nginx_test.cc",
        "redis_test.cc",
    ],
    data = [
        ":mimalloc_caller",
        ":newer_plugin.so",
        ":older_plugin.so",
        ":plugin_swapper",
        ":toggler",
    ],
    deps = [
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
        "//tests/harness:why",
    ],
)
