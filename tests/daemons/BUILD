load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(
    name = "collector_user",
    linkopts = ["-lgc"],
)

process_test(
    name = "daemons_test",
    data = [
        ":collector_user",
        "//packaging:heapsift.1",
    ],
    deps = [
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
        "//tests/harness:ssh_server",
    ],
)
