load("//tests/harness:rules.bzl", "process_test", "subject_program")
load("//toolchain:cpu.bzl", "ONLY_X86_64")

subject_program(
    name = "stepper",
    srcs = [
        "single_step_x86_64.cc",
        "single_step.h",
        "stepper.cc",
    ],
    target_compatible_with = ONLY_X86_64,
    deps = ["//malloc_hooks:api"],
)

subject_program(name = "interrupter")

process_test(
    name = "interruptions_test",
    size = "large",
    srcs = ["real_interruptions_test.cc"] + select({
        "//toolchain:aarch64": [],
        "//conditions:default": ["every_point_test.cc"],
    }),
    data = [":interrupter"] + select({
        "//toolchain:aarch64": [],
        "//conditions:default": [":stepper"],
    }),
    # To step through code is slow in a virtual machine.
    shard_count = 3,
    deps = [
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
    ],
)
