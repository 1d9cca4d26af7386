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

sh_test(
    name = "fresh_docs_test",
    size = "small",
    srcs = ["fresh_docs_test.sh"],
    data = ["//:fresh_docs"],
)
