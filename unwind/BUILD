load("//base:runtime.bzl", "runtime_library")
load(":default_method.bzl", "default_method_flag")

package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//malloc_hooks:__subpackages__",
    "//profiler:__subpackages__",
    "//tests:__subpackages__",
    "//unwind:__subpackages__",
])

# Pure: it sees the process only through the memory and code that it is given.
runtime_library(
    name = "core",
    srcs = glob([
        "dwarf/*.cc",
        "walk/*.cc",
    ]) + ["module_image.cc"],
    hdrs = glob([
        "dwarf/*.h",
        "registers*.h",
        "walk/*.h",
    ]) + [
        "memory.h",
        "module_image.h",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

# The core applied to this process, and the other methods.
runtime_library(
    name = "unwind",
    srcs = glob(
        [
            "faults/*.cc",
            "library_unwinders.*",
            "process/*.cc",
        ],
        exclude = ["*/*_test.cc"],
    ) + ["unwinder.cc"],
    hdrs = glob([
        "faults/*.h",
        "process/*.h",
    ]) + ["unwinder.h"],
    deps = [
        ":core",
        "//base",
        "//base:options",
    ],
)

cc_test(
    name = "probed_memory_test",
    size = "small",
    srcs = ["process/probed_memory_test.cc"],
    deps = [
        ":unwind",
        "//third_party:gtest",
    ],
)

# bazel build --//unwind:default_method=fp //malloc_hooks:all
default_method_flag(
    name = "default_method",
    build_setting_default = "cfi",
)

runtime_library(
    name = "default_method_value",
    srcs = ["default_method.cc"],
    hdrs = ["default_method.h"],
    copts = ["-DHEAPSIFT_DEFAULT_METHOD=k$(DEFAULT_METHOD)"],
    toolchains = [":default_method"],
    visibility = ["//visibility:public"],
    deps = ["//base:options"],
)

# For the test build with frame pointers.
exports_files(["unwinder.cc"])
