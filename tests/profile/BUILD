load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(
    name = "call_chain",
    copts = ["-fomit-frame-pointer"],
    linkopts = ["-Wl,--build-id"],
)

subject_program(
    name = "call_chain_with_frame_pointers",
    srcs = ["call_chain.cc"],
    copts = ["-fno-omit-frame-pointer"],
)

subject_program(
    name = "call_chain_at_fixed_address",
    srcs = ["call_chain.cc"],
    linkopts = ["-no-pie"],
)

process_test(
    name = "profile_test",
    srcs = [
        "format_test.cc",
        "stacks_test.cc",
    ],
    data = [
        ":call_chain",
        ":call_chain_at_fixed_address",
        ":call_chain_with_frame_pointers",
    ],
)
