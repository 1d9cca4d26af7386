# `heapsift top`.

cc_library(
    name = "top",
    srcs = [
        "report.cc",
        "report.h",
        "screen.cc",
        "screen.h",
        "top.cc",
    ],
    hdrs = ["top.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        "//base",
        "//base:options",
        "//cli:ledger",
        "//cli:name_cache",
        "//cli:summary",
        "//cli:text",
        "//profiler:output",
        "//third_party:absl",
    ],
)
