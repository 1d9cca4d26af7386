cc_binary(
    name = "leaky_server",
    srcs = ["leaky_server.cc"],
    # Unoptimised, so that each function keeps its frame and its name.
    copts = [
        "-O0",
        "-g",
        "-U_FORTIFY_SOURCE",
    ],
    visibility = ["//visibility:public"],
)

exports_files(["reporting_allocator.rs"])
