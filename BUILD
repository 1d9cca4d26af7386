load("//cli:reference.bzl", "generated_reference")

filegroup(
    name = "manual",
    srcs = glob(["docs/*"]) + [
        "CHANGELOG.md",
        "LICENSE",
        "NOTICE",
        "README.md",
    ],
    visibility = ["//packaging:__pkg__"],
)

# The pages that have generated tables, as scripts/update-docs would leave them.
GENERATED_PAGES = [
    "docs/cli.md",
    "docs/options.md",
]

[generated_reference(
    name = "refresh/" + page,
    src = page,
    out = "fresh/" + page,
    format = "markdown",
) for page in GENERATED_PAGES]

filegroup(
    name = "fresh_docs",
    srcs = ["fresh/" + page for page in GENERATED_PAGES],
    data = GENERATED_PAGES,
    visibility = ["//tests/packaging:__pkg__"],
)

exports_files(
    [
        "docs/alerts.yml",
        "docs/deploying.md",
        "scripts/check-order",
    ],
    visibility = ["//tests:__subpackages__"],
)

# heapsift as a program's malloc, for `malloc =` or `deps`: the shim, and the
# tcmalloc replacement. Both bring <heapsift/heapsift.h>.
[cc_library(
    name = name,
    visibility = ["//visibility:public"],
    deps = ["//linking:" + name],
) for name in [
    "malloc",
    "tcmalloc",
]]
