"""Links a preloadable library."""

# Or the compiler may turn calloc into a call to itself.
HOOK_COPTS = [
    "-fno-builtin",
    "-fsized-deallocation",
] + select({
    # The host's exceptions pass through these frames, and libgcc before GCC 7
    # misreads the table of one that signs its return address.
    "//toolchain:aarch64": ["-mbranch-protection=bti"],
    "//conditions:default": [],
})

# Debian 12's Abseil has no notes, so ours are forced. Its demangler is called
# directly and makes no indirect branch; hardening_test.cc holds it to that.
_BRANCH_PROTECTION = [
    # gold cannot write the notes.
    "-fuse-ld=bfd",
    "-Wl,-z,noseparate-code",
    # The loader calls _init through a pointer, and Debian's has no landing pad.
    "-nostartfiles",
] + select({
    "//toolchain:aarch64": ["-Wl,-z,force-bti"],
    "//conditions:default": ["-Wl,-z,ibt,-z,shstk"],
})

# Where `heapsift attach` starts a thread of the host's.
_ENTRY_POINT = select({
    "//toolchain:aarch64": [],
    "//conditions:default": ["-Wl,--entry=HeapsiftBorrowedEntry"],
})

def export_list(name, table):
    """Makes the linker's list of exports from the table of hooks.

    They have no version, so that they stand in for any version of glibc's. A
    library exports those of them that it defines.
    """
    native.genrule(
        name = name + "_rule",
        srcs = [table],
        outs = [name],
        cmd = r"""{
          echo '{ global:'
          sed -nE '/Family::k(Jemalloc|Mimalloc|Helper)/!s/^ *[{]"([^"]+)", Family::.*/\1;/p' $< | sort -u
          echo 'local: *; };'
        } >$@""",
    )

def _library_link_impl(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.file.library)
    return [DefaultInfo(files = depset([link]), runfiles = ctx.runfiles([link]))]

# A second name for a library.
library_link = rule(
    implementation = _library_link_impl,
    attrs = {"library": attr.label(allow_single_file = True)},
)

def preload_library(name, deps, linkopts = [], **kwargs):
    native.cc_binary(
        name = name,
        linkopts = [
            "-Wl,--version-script=$(location //malloc_hooks:exports.lds)",
            "-Wl,-T,$(location //malloc_hooks:link/layout.lds)",
            "-Wl,-soname," + name,
            "-Wl,-z,defs",
            # Lazy binding would run the loader, on a large frame, inside malloc.
            "-Wl,-z,now",
            "-Wl,-z,nodelete",
            "-Wl,--build-id",
        ] + _BRANCH_PROTECTION + _ENTRY_POINT + linkopts + [
            # Drops the C++ runtime and libm, which Bazel appends.
            "-Wl,--as-needed",
        ],
        # Only gold and lld have it.
        features = ["-supports_start_end_lib"],
        linkshared = True,
        deps = deps + [
            "//malloc_hooks:exports.lds",
            "//malloc_hooks:link/layout.lds",
            "//malloc_hooks:stack_guard",
        ],
        **kwargs
    )
