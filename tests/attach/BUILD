load("//tests/harness:rules.bzl", "process_test", "subject_program")

# scripts/matrix builds plugin.so and host for other C libraries too.
COPTS = [
    "-g",
    "-fno-builtin",
    "-fno-optimize-sibling-calls",
]

[cc_binary(
    name = name,
    testonly = True,
    srcs = ["plugin.c"],
    copts = COPTS + ["-DPLUGIN_SITE=" + site],
    linkshared = True,
) for name, site in [
    ("plugin.so", "OlderSite"),
    ("successor.so", "NewerSite"),
]]

[cc_binary(
    name = name,
    testonly = True,
    srcs = [
        "host.c",
        "//tests/hosts:portable.h",
    ],
    copts = COPTS,
    features = ["-supports_start_end_lib"],
    linkopts = [
        "-fuse-ld=bfd",
        "-pthread",
        linking,
    ],
) for name, linking in [
    ("host", "-rdynamic"),
    ("static_host", "-static-pie"),
]]

subject_program(
    name = "keeper",
    linkopts = [
        "-l:libcurl.so.4",
        "-l:libxml2.so.2",
    ],
)

DEPS = [
    "//tests/confinement:filters",
    "//tests/harness:ledgers",
    "//tests/harness:why",
]

HOSTS = [
    ":host",
    ":plugin.so",
]

# Apart, since scripts/test-aarch64 builds it.
process_test(
    name = "refusals_test",
    srcs = [
        "attach_test.h",
        "refusals_test.cc",
    ],
    data = HOSTS + [":static_host"],
    deps = DEPS,
)

process_test(
    name = "attach_test",
    size = "large",
    srcs = [
        "answers_test.cc",
        "attach_test.h",
        "harm_test.cc",
    ],
    data = HOSTS + glob(["programs/*"]) + [
        ":keeper",
        ":successor.so",
        "//tests/growth:redis_module.so",
        "//tests/runtimes:programs/web_app.py",
    ],
    shard_count = 3,
    deps = DEPS + [
        "//tests/harness:allocators",
        "//tests/harness:postgres_server",
        "//third_party:httplib",
    ],
)
