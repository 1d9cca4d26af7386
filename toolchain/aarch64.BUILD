# The flags are those that Bazel chooses for a native GCC.
load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")

SYSROOT = "%{sysroot}"

cc_toolchain_suite(
    name = "suite",
    toolchains = {"aarch64": ":toolchain"},
    visibility = ["//visibility:public"],
)

filegroup(name = "none")

cc_toolchain(
    name = "toolchain",
    all_files = ":none",
    compiler_files = ":none",
    dwp_files = ":none",
    linker_files = ":none",
    objcopy_files = ":none",
    strip_files = ":none",
    toolchain_config = ":config",
)

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = [
        "--sysroot=" + SYSROOT,
        "-U_FORTIFY_SOURCE",
        "-fstack-protector",
        "-Wno-free-nonheap-object",
        "-fno-omit-frame-pointer",
    ],
    compiler = "gcc",
    cpu = "aarch64",
    cxx_builtin_include_directories = [
        "/usr/aarch64-linux-gnu/include",
        "/usr/lib/gcc-cross/aarch64-linux-gnu",
        SYSROOT + "/usr/include",
    ],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "--sysroot=" + SYSROOT,
        "-Wl,-no-as-needed",
        "-Wl,-z,relro,-z,now",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
    ],
    opt_compile_flags = [
        "-g0",
        "-O2",
        "-D_FORTIFY_SOURCE=1",
        "-DNDEBUG",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    opt_link_flags = ["-Wl,--gc-sections"],
    target_libc = "glibc",
    target_system_name = "aarch64-linux-gnu",
    tool_paths = {tool: "/usr/bin/aarch64-linux-gnu-" + tool for tool in [
        "ar",
        "cpp",
        "dwp",
        "gcc",
        "gcov",
        "ld",
        "llvm-cov",
        "nm",
        "objcopy",
        "objdump",
        "strip",
    ]},
    toolchain_identifier = "aarch64-linux-gnu",
    unfiltered_compile_flags = ["-fno-canonical-system-headers"],
)
