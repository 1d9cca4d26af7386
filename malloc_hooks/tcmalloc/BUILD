load("//base:runtime.bzl", "runtime_library")
load("//malloc_hooks:library.bzl", "HOOK_COPTS")

runtime_library(
    name = "tcmalloc",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = HOOK_COPTS,
    visibility = ["//malloc_hooks:__pkg__"],
    deps = [
        "//malloc_hooks:hooks",
        "//third_party:tcmalloc_minimal",
    ],
    alwayslink = True,
)
