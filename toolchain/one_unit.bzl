"""Rules that compile their sources together, since headers take most of the time."""

def _one_unit(rule, name, srcs, deps, **kwargs):
    # A select cannot be looked into.
    parts = [file for file in srcs if file.endswith(".cc")] if type(srcs) == "list" else []
    if len(parts) > 1:
        unit = name + "_unit.cc"
        native.genrule(
            name = name + "_unit",
            outs = [unit],
            cmd = """printf '#include "{}/%s"\\n' {} >$@""".format(native.package_name(), " ".join(parts)),
        )
        native.cc_library(name = name + "_parts", textual_hdrs = parts)
        srcs = [unit] + [file for file in srcs if file not in parts]
        deps = deps + [name + "_parts"]
    rule(name = name, srcs = srcs, deps = deps, **kwargs)

def one_unit_library(**kwargs):
    _one_unit(native.cc_library, **kwargs)

def one_unit_binary(**kwargs):
    _one_unit(native.cc_binary, **kwargs)

def one_unit_test(**kwargs):
    _one_unit(native.cc_test, **kwargs)

def test_by_folder(name, srcs, deps, copts = [], **kwargs):
    """One test program, with one unit for each folder of `srcs`."""
    folders = {}
    for file in srcs:
        folder = file.rpartition("/")[0]
        folders.setdefault("%s_%s" % (name, folder or "top"), []).append(file)
    for part, files in folders.items():
        one_unit_library(
            name = part,
            testonly = True,
            srcs = files,
            copts = copts,
            deps = deps,
            alwayslink = True,
        )
    native.cc_test(name = name, deps = folders.keys(), **kwargs)
