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
    srcs = [
        "cfi_interpreter.cc",
        "dwarf_expression.cc",
        "dwarf_reader.cc",
        "eh_frame.cc",
        "module_image.cc",
        "row_step.cc",
        "rule.cc",
        "walker.cc",
    ],
    hdrs = [
        "cfi_interpreter.h",
        "dwarf_expression.h",
        "dwarf_reader.h",
        "eh_frame.h",
        "memory.h",
        "module_image.h",
        "registers.h",
        "registers_x86_64.h",
        "row_cache.h",
        "row_step.h",
        "rule.h",
        "rule_cache.h",
        "stack_trace.h",
        "walker.h",
    ],
    visibility = ["//visibility:public"],
    deps = ["//base"],
)

runtime_library(
    name = "unwind",
    srcs = [
        "fault_guard.cc",
        "fault_handler.cc",
        "library_unwinders.cc",
        "library_unwinders.h",
        "loaded_code.cc",
        "modules.cc",
        "probed_memory.cc",
        "thread_stack.cc",
        "unwinder.cc",
        "workspace.cc",
    ],
    hdrs = [
        "fault_guard.h",
        "fault_handler.h",
        "loaded_code.h",
        "modules.h",
        "probed_memory.h",
        "thread_stack.h",
        "unwinder.h",
        "workspace.h",
    ],
    deps = [
        ":core",
        "//base",
        "//base:options",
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
