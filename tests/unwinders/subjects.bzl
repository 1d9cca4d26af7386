"""Build rules for the programs and plugins that the unwinders walk through."""

load("//tests/harness:rules.bzl", "subject_program")

def subject_pair(name, srcs = []):
    """NAME, which has no frame pointers, and NAME_with_frame_pointers."""
    for suffix, flag in [
        ("", "-fomit-frame-pointer"),
        ("_with_frame_pointers", "-fno-omit-frame-pointer"),
    ]:
        subject_program(
            name = name + suffix,
            srcs = [name + ".cc"] + srcs,
            copts = [flag],
            # lld, which Bazel 7 prefers, gives PLT stubs no unwind table.
            linkopts = ["-fuse-ld=gold"],
            deps = [":support"],
        )

def plugin(name, site, frame_bytes, copts = [], linkopts = []):
    """A build of plugin.cc, with its unwind tables on pages of their own."""
    subject_program(
        name = name,
        srcs = ["plugin.cc"],
        copts = copts + [
            "-DPLUGIN_SITE=" + site,
            "-DPLUGIN_FRAME_BYTES=%d" % frame_bytes,
        ],
        linkopts = ["-fuse-ld=bfd", "-Wl,-z,separate-code"] + linkopts,
        linkshared = True,
    )
