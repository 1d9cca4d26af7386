# Real pprof, from Debian's source package. `go tool pprof` reads no build ids.
genrule(
    name = "pprof",
    outs = ["bin/pprof"],
    cmd = """
cache=$$(mktemp -d)
trap 'rm -rf "$$cache"' EXIT
GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE="$$cache" CGO_ENABLED=0 \
    """ + select({
        "//toolchain:aarch64": "GOARCH=arm64 ",
        "//conditions:default": "",
    }) + "go build -o $@ github.com/google/pprof",
    executable = True,
    visibility = ["//visibility:public"],
)
