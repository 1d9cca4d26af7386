load("//tests/harness:rules.bzl", "ALLOCATOR_LINKOPTS", "process_test", "subject_program")

cc_library(
    name = "failure_reports",
    testonly = True,
    hdrs = ["failure_reports.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/harness:process"],
)

subject_program(name = "misuser")

subject_program(
    name = "correct_user",
    deps = ["//tests/harness:entry_points"],
)

subject_program(
    name = "jemalloc_user",
    linkopts = [ALLOCATOR_LINKOPTS["jemalloc"]],
)

[subject_program(
    name = allocator + "_size_asker",
    srcs = ["size_asker.cc"],
    copts = ["-DASK_" + allocator.upper()],
    linkopts = [ALLOCATOR_LINKOPTS[allocator]],
) for allocator in [
    "jemalloc",
    "tcmalloc",
]]

subject_program(
    name = "libneighbours.so",
    srcs = ["neighbours.cc"],
    linkshared = True,
)

subject_program(name = "exhauster")

subject_program(
    name = "libcareless.so",
    srcs = ["careless_library.cc"],
    linkshared = True,
)

subject_program(
    name = "careless_host",
    srcs = [
        "exhauster.cc",
        ":libcareless.so",
    ],
    linkopts = ["-Wl,--no-as-needed"],
)

process_test(
    name = "memory_errors_test",
    srcs = [
        "failures_test.cc",
        "guards_test.cc",
        "library_test.h",
        "runtimes_test.cc",
    ],
    data = [
        ":careless_host",
        ":correct_user",
        ":exhauster",
        ":jemalloc_size_asker",
        ":jemalloc_user",
        ":libneighbours.so",
        ":misuser",
        ":tcmalloc_size_asker",
        "//cli:heapsift",
    ],
    deps = [
        ":failure_reports",
        "//tests/harness:allocators",
    ],
)
