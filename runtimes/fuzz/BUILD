load("//tests/fuzz:rules.bzl", "fuzz_target")

[fuzz_target(
    name = runtime,
    srcs = [runtime + "_target.cc"],
    deps = ["//runtimes:readers"],
) for runtime in [
    "python",
    "ruby",
]]
