load("//tests/harness:rules.bzl", "process_test", "subject_program")

subject_program(name = "host")

[subject_program(
    name = "host_without_build_id_" + site,
    srcs = ["host.cc"],
    copts = ["-DREPLACEABLE_SITE=" + site],
    linkopts = ["-Wl,--build-id=none"],
) for site in [
    "Loaded",
    "Replacement",
]]

subject_program(
    name = "libinterposers.so",
    srcs = ["interposers.cc"],
    copts = ["-fsemantic-interposition"],
    linkshared = True,
)

process_test(
    name = "unusual_hosts_test",
    data = [
        ":host",
        ":host_without_build_id_Loaded",
        ":host_without_build_id_Replacement",
        ":libinterposers.so",
    ],
)
