# A service's own workspace, which tests/linking/run builds.

[cc_binary(
    name = library + "_by_attribute",
    srcs = ["service.cc"],
    malloc = "@heapsift//:" + library,
) for library in [
    "malloc",
    "tcmalloc",
]]

[cc_binary(
    name = library + "_by_deps",
    srcs = ["indirect.c"],
    deps = ["@heapsift//:" + library],
) for library in [
    "malloc",
    "tcmalloc",
]]
