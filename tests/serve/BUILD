load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(
    name = "service",
    visibility = ["//tests/cli:__pkg__"],
)

process_test(
    name = "serve_test",
    srcs = [
        "serve_test.cc",
        "service_test.h",
        "top_test.cc",
    ],
    data = [
        ":service",
        "//cli:heapsift",
    ],
    deps = ["//third_party:httplib"],
)
