load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "keeper")

subject_program(
    name = "loser",
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
)

cc_binary(
    name = "gio_user",
    testonly = True,
    srcs = ["gio_user.c"],
    copts = [
        "-g",
        "-fno-optimize-sibling-calls",
    ],
    linkopts = ["-l:lib%s-2.0.so.0" % name for name in [
        "gio",
        "gobject",
        "glib",
    ]],
)

cc_binary(
    name = "static_child",
    testonly = True,
    srcs = ["static_child.c"],
    features = ["-supports_start_end_lib"],
    linkopts = [
        "-fuse-ld=bfd",
        "-static-pie",
    ],
)

cc_library(
    name = "leak_checkers",
    testonly = True,
    srcs = ["leak_checkers.cc"],
    hdrs = ["leak_checkers.h"],
    copts = ["-O0"],
    visibility = ["//benchmarks:__pkg__"],
    deps = ["//tests/harness"],
)

process_test(
    name = "holders_test",
    size = "large",
    srcs = [
        "holders_test.h",
        "leak_gate_test.cc",
        "native_test.cc",
        "python_test.cc",
    ],
    data = glob(["programs/*"]) + [
        "keeper.cc",
        ":gio_user",
        ":keeper",
        ":loser",
        ":static_child",
        "//tests/growth:redis_module.so",
        "//tests/harness:subject.h",
        "//tests/runtimes:programs/web_app.py",
    ],
    shard_count = 3,
    deps = [
        ":leak_checkers",
        "//tests/harness:allocators",
        "//tests/harness:memory_cgroup",
        "//tests/harness:why",
        "//third_party:httplib",
    ],
)
