load("//tests/harness:rules.bzl", "process_test")

process_test(
    name = "packaging_test",
    data = [
        "//packaging:deb",
        "//packaging:rpm",
        "//packaging:tarball",
    ],
)
