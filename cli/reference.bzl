"""Writes files from the tables in cli/usage/."""

def generated_reference(name, format, src, out, **kwargs):
    """Copies `src` to `out`, with its generated sections up to date."""
    native.genrule(
        name = name,
        srcs = [src],
        outs = [out],
        cmd = "$(location //cli:generate_reference) %s <$< >$@" % format,
        tools = ["//cli:generate_reference"],
        **kwargs
    )
