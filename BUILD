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
