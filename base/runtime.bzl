"""Build rules for code that runs inside malloc."""

RUNTIME_COPTS = [
    # No C++ runtime is linked, yet the host's exceptions and our own unwinder
    # must pass through our frames.
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fasynchronous-unwind-tables",
    "-fvisibility=hidden",
    # Dynamic TLS allocates.
    "-ftls-model=initial-exec",
    "-fno-plt",
    "-fomit-frame-pointer",
    "-fno-stack-protector",
    "-U_FORTIFY_SOURCE",
] + select({
    # libgcc's atomics would bring a constructor, and an import that musl may lack.
    "//toolchain:aarch64": ["-mno-outline-atomics"],
    "//conditions:default": [],
})

def for_this_cpu(files):
    """Leaves out the files that are named for another CPU."""
    return select({
        "//toolchain:aarch64": [file for file in files if "_x86_64." not in file],
        "//conditions:default": [file for file in files if "_aarch64." not in file],
    })

def runtime_library(name, srcs = [], copts = [], **kwargs):
    native.cc_library(
        name = name,
        srcs = for_this_cpu(srcs),
        copts = RUNTIME_COPTS + copts,
        linkstatic = True,
        **kwargs
    )
