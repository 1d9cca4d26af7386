load("//tests/harness:rules.bzl", "process_test")

process_test(
    name = "packaging_test",
    data = [
        "//:docs/deploying.md",
        "//packaging:deb",
        "//packaging:rpm",
        "//packaging:tarball",
    ],
)
