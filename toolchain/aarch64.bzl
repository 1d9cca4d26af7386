"""Debian's cross compiler for aarch64, with the sysroot of scripts/sysroot-aarch64."""

def _sysroot(environ):
    cache = environ.get("XDG_CACHE_HOME") or environ.get("HOME", "") + "/.cache"
    return environ.get("HEAPSIFT_AARCH64_SYSROOT") or cache + "/heapsift/aarch64"

def _aarch64_toolchain(ctx):
    sysroot = _sysroot(ctx.os.environ)
    if not ctx.path(sysroot + "/.apt/unpacked").exists:
        fail("no sysroot in %s; run scripts/sysroot-aarch64" % sysroot)
    ctx.template("BUILD", ctx.attr._build, {"%{sysroot}": sysroot})

aarch64_toolchain = repository_rule(
    implementation = _aarch64_toolchain,
    attrs = {"_build": attr.label(default = "//toolchain:aarch64.BUILD")},
    environ = ["HEAPSIFT_AARCH64_SYSROOT", "HOME", "XDG_CACHE_HOME"],
)
