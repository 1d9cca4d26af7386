filegroup(
    name = "manual",
    srcs = glob(["docs/*"]) + [
        "LICENSE",
        "NOTICE",
        "README.md",
    ],
    visibility = ["//packaging:__pkg__"],
)
