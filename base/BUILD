# The runtime for code inside malloc. Needs only libc and Abseil's headers.
load(":runtime.bzl", "runtime_library")

package(default_visibility = ["//visibility:public"])

runtime_library(
    name = "base",
    srcs = [
        "arch_aarch64.cc",
        "arch_x86_64.cc",
        "brief_read.cc",
        "dynamic_symbols.cc",
        "environment.cc",
        "file.cc",
        "launcher.cc",
        "libc.cc",
        "lock.cc",
        "log.cc",
        "needed_calls.cc",
        "parse.cc",
        "permanent_memory.cc",
        "private_stack.cc",
        "scratch.cc",
        "seccomp_filter.cc",
        "syscall_gate.cc",
        "system.cc",
        "text.cc",
    ],
    hdrs = [
        "align.h",
        "arch.h",
        "arch_aarch64.h",
        "arch_x86_64.h",
        "atomic_words.h",
        "brief_read.h",
        "byte_source.h",
        "check.h",
        "dynamic_symbols.h",
        "environment.h",
        "file.h",
        "hash.h",
        "launcher.h",
        "libc.h",
        "lock.h",
        "log.h",
        "needed_calls.h",
        "parse.h",
        "permanent_memory.h",
        "private_stack.h",
        "scratch.h",
        "seccomp_filter.h",
        "signal_action.h",
        "sparse.h",
        "stack_trace.h",
        "syscall_gate.h",
        "system.h",
        "text.h",
        "word_map.h",
    ],
)

runtime_library(
    name = "options",
    srcs = [
        "method.cc",
        "options.cc",
    ],
    hdrs = [
        "method.h",
        "options.h",
    ],
    deps = [
        ":base",
        "//runtimes:table",
    ],
)

cc_test(
    name = "base_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":base",
        ":options",
        "//third_party:gtest",
    ],
)
