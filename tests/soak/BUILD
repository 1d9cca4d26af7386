# Not a test, so that CI builds it without waiting for it.
cc_binary(
    name = "soak",
    testonly = True,
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = ["-O0"],
    data = ["//malloc_hooks:libheapsift.so"],
    deps = [
        "//profiler:snapshot",
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
        "//tests/harness:postgres_server",
        "//tests/harness:ssh_server",
        "//tests/harness:why",
    ],
)
