# `heapsift serve`.

cc_library(
    name = "name_cache",
    srcs = ["name_cache.cc"],
    hdrs = ["name_cache.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        "//cli:ledger",
        "//third_party:absl",
    ],
)

cc_library(
    name = "serve",
    srcs = [
        "listings.cc",
        "listings.h",
        "processes.cc",
        "processes.h",
        "profiles.cc",
        "profiles.h",
        "request.cc",
        "request.h",
        "routes.cc",
        "routes.h",
        "serve.cc",
    ],
    hdrs = ["serve.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        ":name_cache",
        "//base",
        "//base:options",
        "//cli:ledger",
        "//cli:run",
        "//cli:text",
        "//profiler:output",
        "//third_party:absl",
        "//third_party:httplib",
    ],
)
