# `heapsift serve`.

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
        "//base",
        "//base:options",
        "//cli:ledger",
        "//cli:name_cache",
        "//cli:text",
        "//profiler:output",
        "//third_party:absl",
        "//third_party:httplib",
    ],
)
