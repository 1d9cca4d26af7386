workspace(name = "heapsift")

load("//toolchain:aarch64.bzl", "aarch64_toolchain")

aarch64_toolchain(name = "aarch64_toolchain")

# Bazel would download these. The local stand-ins keep the build offline.
[local_repository(
    name = name,
    path = "third_party/" + name,
) for name in [
    "bazel_skylib",
    "remote_coverage_tools",
    "rules_cc",
    "rules_java",
    "rules_python",
]]
