exports_files(["heapsift.1"])

# scripts/package builds both, and names them after the version.
[genrule(
    name = kind,
    srcs = [
        "assemble.sh",
        "completion.sh",
        "control",
        "heapsift.1",
        "heapsift.pc",
        "//:manual",
        "//cli:heapsift",
        "//malloc_hooks:heapsift.h",
        "//malloc_hooks:libheapsift.so",
        "//malloc_hooks:libheapsift_jemalloc.so",
        "//malloc_hooks:libheapsift_tcmalloc.so",
    ],
    outs = [file],
    cmd = "$(location assemble.sh) %s $(BINDIR) $@" % kind,
    visibility = ["//tests:__subpackages__"],
) for kind, file in {
    "deb": "heapsift.deb",
    "tarball": "heapsift.tar.gz",
}.items()]
