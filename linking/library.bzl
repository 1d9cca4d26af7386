"""Offers one of the shared libraries as a program's malloc."""

# Another workspace does not read our .bazelrc, and an unoptimised build would
# need the C++ runtime.
def _our_flags(settings, _attr):
    cxxopt = settings["//command_line_option:cxxopt"]
    standard = ["-std=c++20"]
    return {
        "//command_line_option:compilation_mode": "opt",
        "//command_line_option:cxxopt": cxxopt if cxxopt[-1:] == standard else cxxopt + standard,
    }

_with_our_flags = transition(
    implementation = _our_flags,
    inputs = ["//command_line_option:cxxopt"],
    outputs = [
        "//command_line_option:compilation_mode",
        "//command_line_option:cxxopt",
    ],
)

def _optimized_copy_impl(ctx):
    ctx.actions.run_shell(
        inputs = ctx.files.library,
        outputs = [ctx.outputs.out],
        arguments = [ctx.files.library[0].path, ctx.outputs.out.path],
        command = 'cp "$1" "$2"',
    )

_optimized_copy = rule(
    implementation = _optimized_copy_impl,
    attrs = {
        "library": attr.label(cfg = _with_our_flags),
        "out": attr.output(),
        "_allowlist_function_transition": attr.label(
            default = "@bazel_tools//tools/allowlists/function_transition_allowlist",
        ),
    },
)

def linked_library(name, file):
    """A target for `malloc =` or `deps` that links //malloc_hooks:FILE."""
    _optimized_copy(
        name = name + "_file",
        library = "//malloc_hooks:" + file,
        out = file,
    )
    native.cc_import(
        name = name + "_import",
        shared_library = file,
    )
    native.cc_library(
        name = name,
        srcs = ["keep_needed.c"],
        linkstatic = True,
        visibility = ["//:__pkg__"],
        deps = [
            name + "_import",
            "//malloc_hooks:api",
        ],
        alwayslink = True,
    )
