load("//base:runtime.bzl", "for_this_cpu")
load("//tests/harness:rules.bzl", "process_test", "subject_program")
load(":subjects.bzl", "plugin", "subject_pair")

cc_library(
    name = "support",
    testonly = True,
    srcs = for_this_cpu(glob(["handwritten_frames_*.S"])),
    hdrs = [
        "fiber.h",
        "handwritten_frames.h",
        "thread.h",
    ],
    deps = ["//tests/harness:subject"],
)

subject_pair(name = "frames")

subject_pair(name = "stacks")

subject_pair(name = "busy_host")

subject_pair(name = "restricted_host")

subject_pair(name = "plugin_host")

subject_program(
    name = "moving_jit",
    deps = [":support"],
)

subject_program(
    name = "libfault_handler.so",
    srcs = [
        "fault_handler.cc",
        "fault_handler.h",
    ],
    linkshared = True,
)

subject_program(
    name = "faulting_host",
    srcs = [
        "fault_handler.h",
        "faulting_host.cc",
        ":libfault_handler.so",
    ],
    deps = [":support"],
)

# The two of a pair call malloc at one offset, from frames of different sizes.
# Both sizes take the same instructions, on aarch64 too.
[plugin(
    name = "%s_%s.so" % (site.lower(), build_id),
    frame_bytes = frame_bytes,
    linkopts = ["-Wl,--build-id=" + build_id],
    site = site + "Site",
) for site, frame_bytes in [
    ("Older", 256),
    ("Newer", 384),
] for build_id in [
    "sha1",
    "none",
]]

plugin(
    name = "no_table_index.so",
    copts = ["-fno-omit-frame-pointer"],
    frame_bytes = 256,
    linkopts = ["-Wl,--no-eh-frame-hdr"],
    site = "OlderSite",
)

process_test(
    name = "unwinders_test",
    srcs = [
        "frames_test.cc",
        "hosts_test.cc",
        "library_methods_test.cc",
        "plugins_test.cc",
        "stacks_test.cc",
        "unwinder_test.cc",
        "unwinder_test.h",
    ],
    data = [
        ":busy_host",
        ":busy_host_with_frame_pointers",
        ":faulting_host",
        ":frames",
        ":frames_with_frame_pointers",
        ":moving_jit",
        ":newer_none.so",
        ":newer_sha1.so",
        ":no_table_index.so",
        ":older_none.so",
        ":older_sha1.so",
        ":plugin_host",
        ":plugin_host_with_frame_pointers",
        ":restricted_host",
        ":restricted_host_with_frame_pointers",
        ":stacks",
        ":stacks_with_frame_pointers",
        "//malloc_hooks:libheapsift_frame_pointers.so",
    ],
    deps = ["//tests/harness:ledgers"],
)

exports_files(glob(["handwritten_frames*.S"]))
