"""Declares fuzz targets."""

def fuzz_target(name, srcs, deps, test_srcs = []):
    """Builds one implementation of fuzz_target.h in two ways.

    NAME_test runs it on seeded mutations, along with the tests in `test_srcs`.
    NAME_fuzzer runs it under libFuzzer; `scripts/fuzz NAME` finds it.
    """
    native.cc_library(
        name = name,
        testonly = True,
        srcs = srcs,
        deps = deps + ["//tests/fuzz:support"],
        alwayslink = True,
    )
    native.cc_test(
        name = name + "_test",
        size = "small",
        srcs = test_srcs,
        copts = ["-O0"],
        deps = [name, "//tests/fuzz:property_driver"],
    )
    native.cc_binary(
        name = name + "_fuzzer",
        testonly = True,
        linkopts = ["-fsanitize=fuzzer"],
        # It needs --config=fuzz.
        tags = ["manual"],
        deps = [name, "//tests/fuzz:libfuzzer_driver"],
    )
