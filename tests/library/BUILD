load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(
    name = "host",
    # Lazy binding would use kilobytes of the stack that it measures.
    linkopts = ["-Wl,-z,now"],
    deps = ["//tests/harness:entry_points"],
)

process_test(
    name = "library_test",
    srcs = [
        "linkage_test.cc",
        "no_harm_test.cc",
        "options_test.cc",
    ],
    data = glob(["*.txt"]) + [":host"],
    deps = ["//tests/harness:allocators"],
)
