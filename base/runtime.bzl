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
    "-fomit-frame-pointer",
    "-fno-stack-protector",
    "-U_FORTIFY_SOURCE",
] + select({
    # A library without landing pads turns the host's branch protection off.
    "//toolchain:aarch64": [
        "-mbranch-protection=standard",
        # libgcc's atomics have none, and import __getauxval.
        "-mno-outline-atomics",
    ],
    "//conditions:default": [
        "-fcf-protection=full",
        # Not on aarch64, whose linker would leave calls into Debian's archives
        # indirect.
        "-fno-plt",
    ],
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
