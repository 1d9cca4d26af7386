load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(
    name = "stepper",
    srcs = [
        "single_step.cc",
        "single_step.h",
        "stepper.cc",
    ],
    deps = ["//malloc_hooks:api"],
)

subject_program(name = "interrupter")

process_test(
    name = "interruptions_test",
    srcs = glob(["*_test.cc"]),
    data = [
        ":interrupter",
        ":stepper",
    ],
    deps = [
        "//tests/harness:allocators",
        "//tests/harness:ledgers",
    ],
)
