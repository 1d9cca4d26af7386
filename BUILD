filegroup(
    name = "manual",
    srcs = glob(["docs/*"]) + [
        "LICENSE",
        "NOTICE",
        "README.md",
    ],
    visibility = ["//packaging:__pkg__"],
)

exports_files(
    ["scripts/check-order"],
    visibility = ["//tests/scripts:__pkg__"],
)
