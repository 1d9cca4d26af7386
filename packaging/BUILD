load("//cli:reference.bzl", "generated_reference")

generated_reference(
    name = "man_page",
    src = "heapsift.in.1",
    out = "heapsift.1",
    format = "man",
    visibility = ["//tests:__subpackages__"],
)

generated_reference(
    name = "completion",
    src = "completion.in.sh",
    out = "completion.sh",
    format = "completion",
)

# For the tests. scripts/package runs the same script.
[genrule(
    name = kind,
    srcs = [
        "assemble.sh",
        "completion.sh",
        "control",
        "heapsift.1",
        "heapsift.pc",
        "heapsift.spec",
        "heapsift-linked.pc",
        "//:manual",
        "//cli:heapsift",
        "//cli:version.h",
        "//malloc_hooks:heapsift.h",
        "//malloc_hooks:libheapsift.so",
        "//malloc_hooks:libheapsift_tcmalloc.so",
    ],
    outs = [file],
    cmd = "$(location assemble.sh) %s $(BINDIR) $@" % kind,
    visibility = ["//tests:__subpackages__"],
) for kind, file in {
    "deb": "heapsift.deb",
    "rpm": "heapsift.rpm",
    "tarball": "heapsift.tar.gz",
}.items()]
