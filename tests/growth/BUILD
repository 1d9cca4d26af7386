load("//tests/harness:rules.bzl", "process_test", "subject_program")

cc_library(
    name = "scenes",
    testonly = True,
    srcs = glob(["*scene*.cc"]),
    hdrs = glob(["*scene*.h"]) + ["score.h"],
)

subject_program(name = "grower")

subject_program(
    name = "many_stacks",
    visibility = ["//tests/pipeline:__pkg__"],
)

subject_program(name = "climber")

genrule(
    name = "service",
    testonly = True,
    srcs = ["programs/Service.java"],
    outs = ["service.jar"],
    cmd = "d=$$(mktemp -d) && javac -d $$d $< && jar cf $@ -C $$d . && rm -r $$d",
)

cc_binary(
    name = "redis_module.so",
    testonly = True,
    srcs = ["redis_module.c"],
    copts = ["-g"],
    linkshared = True,
    visibility = ["//tests:__subpackages__"],
)

cc_test(
    name = "simulation_test",
    size = "large",
    srcs = ["simulation_test.cc"],
    deps = [
        ":scenes",
        "//cli:testing",
        "//profiler:sampling",
        "//profiler:tables",
        "//third_party:gtest",
    ],
)

process_test(
    name = "growth_test",
    srcs = [
        "gate_test.cc",
        "grower_test.h",
        "verdicts_test.cc",
    ],
    data = [":grower"],
    deps = ["//tests/harness:why"],
)

process_test(
    name = "whole_test",
    size = "large",
    srcs = [
        "grower_test.h",
        "whole_test.cc",
    ],
    data = [
        "programs/rewriter.py",
        ":climber",
        ":service.jar",
    ],
    deps = [
        "//tests/harness:memory_cgroup",
        "//tests/harness:why",
    ],
)

# With real servers, and a real browser.
process_test(
    name = "peers_test",
    size = "large",
    srcs = [
        "fleet_test.cc",
        "grower_test.h",
        "report_test.cc",
        "services_test.cc",
    ],
    data = [
        ":grower",
        ":many_stacks",
        ":redis_module.so",
        ":service.jar",
        "//:docs/alerts.yml",
    ],
    deps = [
        "//tests/harness:browser",
        "//tests/harness:postgres_server",
        "//tests/harness:why",
        "//third_party:httplib",
    ],
)
