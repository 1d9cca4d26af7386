load("//toolchain:cpu.bzl", "ONLY_X86_64")
load("//toolchain:one_unit.bzl", "one_unit_binary")

[cc_binary(
    name = name,
    srcs = [
        "churn.h",
        "mapping_timer.h",
        "varied_stacks.h",
        name + ".cc",
    ],
    # The compiler must keep each call and each frame. Distributions build
    # without frame pointers.
    copts = [
        "-fno-builtin",
        "-fno-optimize-sibling-calls",
        "-fomit-frame-pointer",
        "-fsized-deallocation",
    ],
    linkopts = ["-pthread"],
    deps = [
        ":cores",
        ":statistics",
    ],
) for name in [
    "crowd_workload",
    "holders_workload",
    "large_heap_workload",
    "ledger_workload",
    "malloc_workload",
    "pause_workload",
    "why_workload",
]]

cc_binary(
    name = "libforwarder.so",
    srcs = ["forwarder.cc"],
    # So that each function is one jump, in a cache line of its own.
    copts = [
        "-falign-functions=64",
        "-fno-builtin",
        "-fno-exceptions",
        "-fomit-frame-pointer",
    ],
    linkopts = ["-Wl,--as-needed"],
    linkshared = True,
)

# Run it through the script `compare`, which installs the peers.
one_unit_binary(
    name = "compare_driver",
    testonly = True,
    srcs = [
        "attach_section.cc",
        "compare_driver.cc",
        "configuration.cc",
        "configuration.h",
        "crowd_section.cc",
        "footprint_sections.cc",
        "gate_section.cc",
        "instruction_sections.cc",
        "ledger_section.cc",
        "markdown.h",
        "pair_sections.cc",
        "program_sections.cc",
        "real_programs.cc",
        "real_programs.h",
        "rounds.cc",
        "rounds.h",
        "script_sections.cc",
        "sections.h",
        "trial.cc",
        "trial.h",
        "why_section.cc",
    ],
    # It only waits for other programs, so build time matters more.
    copts = ["-O0"],
    data = [
        ":crowd_workload",
        ":holders_workload",
        ":large_heap_workload",
        ":ledger_workload",
        ":libforwarder.so",
        ":malloc_workload",
        ":pause_workload",
        ":why_workload",
        "//cli:heapsift",
        "//malloc_hooks:libheapsift.so",
        "//malloc_hooks:libheapsift_tcmalloc.so",
        "//tests/runtimes:programs/web_app.ru",
    ],
    deps = [
        ":cores",
        ":dependency",
        ":statistics",
        "//tests/harness",
        "//tests/harness:process",
        "//tests/holders:leak_checkers",
        "//third_party:absl",
        "//third_party:httplib",
    ],
)

cc_library(
    name = "dependency",
    testonly = True,
    hdrs = ["dependency.h"],
    deps = ["//tests/harness:process"],
)

cc_binary(
    name = "malloc_benchmark",
    testonly = True,
    srcs = ["malloc_benchmark.cc"],
    data = [
        ":malloc_workload",
        "//malloc_hooks:libheapsift.so",
    ],
    deps = [
        ":dependency",
        ":statistics",
        "//tests/harness:process",
        "//third_party:benchmark",
    ],
)

cc_library(
    name = "cores",
    hdrs = ["cores.h"],
)

cc_library(
    name = "statistics",
    hdrs = ["statistics.h"],
)

# fp and Abseil need frame pointers, so this one has them. The other shows cfi
# on code as distributions build it.
[cc_binary(
    name = name,
    srcs = [
        "unwind_benchmark.cc",
        # The first frame of each walk needs a frame pointer too.
        "//unwind:unwinder.cc",
    ],
    copts = [
        flag,
        "-fno-optimize-sibling-calls",
        "-ftls-model=initial-exec",
    ],
    # It reads the time-stamp counter.
    target_compatible_with = ONLY_X86_64,
    linkopts = ["-labsl_stacktrace"],
    deps = [
        ":statistics",
        "//third_party:benchmark",
        "//unwind",
    ],
) for name, flag in [
    ("unwind_benchmark", "-fno-omit-frame-pointer"),
    ("unwind_benchmark_no_frame_pointers", "-fomit-frame-pointer"),
]]
