load("//base:runtime.bzl", "runtime_library")

package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//malloc_hooks:__subpackages__",
    "//profiler:__subpackages__",
    "//tests:__subpackages__",
])

# From records to files: shared by the libraries and the CLI.
runtime_library(
    name = "output",
    srcs = [
        "elf_file.cc",
        "elf_names.cc",
        "frame_names.cc",
        "gzip_writer.cc",
        "gzip_writer.h",
        "ledger_format.cc",
        "pprof_encoder.cc",
        "profile_file.cc",
        "profile_view.cc",
        "proto_writer.h",
        "snapshot.cc",
        "text_encoder.cc",
    ],
    hdrs = [
        "elf_file.h",
        "elf_names.h",
        "frame_names.h",
        "ledger_format.h",
        "pprof_encoder.h",
        "profile_file.h",
        "profile_view.h",
        "records.h",
        "snapshot.h",
        "text_encoder.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//base:options",
        "//third_party:zlib",
        "//unwind:core",
    ],
)

# From samples to records.
runtime_library(
    name = "tables",
    srcs = [
        "guard_pool.cc",
        "heap_tables.cc",
        "ledger.cc",
        "ledger_cleanup.cc",
        "live_index.cc",
        "record_log.cc",
        "sampler.cc",
        "sampling_math.cc",
        "site_table.cc",
    ],
    hdrs = [
        "address_filter.h",
        "guard_picker.h",
        "guard_pool.h",
        "heap_tables.h",
        "ledger.h",
        "ledger_cleanup.h",
        "live_index.h",
        "memory_budget.h",
        "rate_limit.h",
        "record_log.h",
        "sampler.h",
        "sampling_math.h",
        "site_table.h",
    ],
    deps = [
        ":output",
        "//base",
        "//base:options",
        "//unwind",
    ],
)

# The one profiler of a process.
runtime_library(
    name = "profiler",
    srcs = [
        "dump.cc",
        "dump_schedule.h",
        "failures.cc",
        "guard_report.cc",
        "guard_report.h",
        "guards.cc",
        "kept_files.h",
        "process_ledger.cc",
        "process_local.cc",
        "process_local.h",
        "process_tables.cc",
        "process_tables.h",
        "profiler.cc",
        "report.cc",
        "report.h",
        "text_session.cc",
    ],
    hdrs = [
        "dump.h",
        "dump_reason.h",
        "failures.h",
        "guards.h",
        "process_ledger.h",
        "profiler.h",
        "text_session.h",
    ],
    deps = [
        ":output",
        ":tables",
        "//base",
        "//base:options",
        "//third_party:absl_demangle",
        "//unwind",
    ],
)

cc_test(
    name = "profiler_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    data = glob(["testdata/*"]),
    deps = [
        ":output",
        ":tables",
        "//third_party:gtest",
    ],
)

# For the test build with frame pointers.
exports_files(["profiler.cc"])
