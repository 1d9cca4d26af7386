"""Puts files into the program."""

def embed_text(name, header, texts, srcs):
    """A library that defines a std::string_view for each entry of `texts`.

    A key is a name that `header` declares, and its value the files to join.
    """
    commands = ["echo '#include \"%s/%s\"'" % (native.package_name(), header)]
    for constant, files in texts.items():
        commands += [
            "echo 'static const char %sBytes[] ='" % constant,
            "cat %s | od -An -v -to1 | sed 's/ /\\\\/g; s/.*/\"&\"/'" % files,
            "echo '; const std::string_view heapsift::cli::%s = {%sBytes, sizeof %sBytes - 1};'" %
            (constant, constant, constant),
        ]
    native.genrule(
        name = name + "_source",
        srcs = srcs,
        outs = [name + ".cc"],
        cmd = "{ %s; } >$@" % "; ".join(commands),
        # Some of the files are this machine's, and Bazel does not see them.
        tags = ["no-cache"],
    )
    native.cc_library(name = name, srcs = [name + ".cc"], hdrs = [header])
