#!/bin/bash
# Turns what Bazel built into an installation, from the root of the checkout.
# usage: packaging/assemble.sh tree|tarball|deb BAZEL_BIN OUTPUT
set -euo pipefail
# Services that change user must still be able to read the library.
umask 022

# The Debian packages whose code is inside our binaries.
COMPILED_IN=(libabsl-dev libcli11-dev libprotozero-dev nlohmann-json3-dev zlib1g-dev)

kind=$1 bin=$2 output=$3
version=$("$bin/cli/heapsift" --version)
version=${version#heapsift }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

make_tree() {
  local prefix=$1
  install -D -m 755 -t "$prefix/bin" "$bin/cli/heapsift"
  install -D -m 644 -t "$prefix/lib" "$bin"/malloc_hooks/libheapsift{,_jemalloc,_tcmalloc}.so
  install -D -m 644 -t "$prefix/include/heapsift" malloc_hooks/heapsift.h
  install -D -m 644 packaging/completion.sh "$prefix/share/bash-completion/completions/heapsift"
  install -D -m 644 -t "$prefix/share/doc/heapsift" LICENSE NOTICE README.md
  install -D -m 644 -t "$prefix/share/doc/heapsift/docs" docs/*
  mkdir -p "$prefix/lib/pkgconfig" "$prefix/share/man/man1"
  sed "s/@VERSION@/$version/" packaging/heapsift.pc >"$prefix/lib/pkgconfig/heapsift.pc"
  sed "s/@VERSION@/$version/" packaging/heapsift.1 | gzip -9n >"$prefix/share/man/man1/heapsift.1.gz"
}

# Minimal systems drop /usr/share/doc, except for these files.
add_licenses() {
  local prefix=$1 package
  for package in "${@:2}"; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$prefix/share/doc/heapsift/licenses/$package"
  done
}

make_tarball() {
  local prefix=$work/heapsift-$version
  make_tree "$prefix"
  # These change their names with each release, so no other system has them.
  ldd "$bin/cli/heapsift" | awk '$1 ~ /^lib(absl_|cpp-httplib)/ { print $3 }' |
    xargs install -D -m 644 -t "$prefix/lib/heapsift"
  add_licenses "$prefix" "${COMPILED_IN[@]}" libcpp-httplib-dev
  tar -C "$work" --sort=name --owner=0 --group=0 -cz "${prefix##*/}" >"$output"
}

make_deb() {
  local root=$work/debian/heapsift depends
  make_tree "$root/usr"
  add_licenses "$root/usr" "${COMPILED_IN[@]}"
  cat NOTICE LICENSE >"$root/usr/share/doc/heapsift/copyright"
  mkdir "$root/DEBIAN"
  # dpkg-shlibdeps insists on a source package around it.
  : >"$work/debian/control"
  depends=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 "$root"/usr/{bin/heapsift,lib/*.so})
  sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
    -e "s/@SIZE@/$(du -sk "$root" | cut -f1)/" -e "s/@DEPENDS@/${depends#*=}/" \
    packaging/control >"$root/DEBIAN/control"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  dpkg-deb --root-owner-group --build "$root" "$output" >/dev/null
}

case $kind in
  tree) make_tree "$output" ;;
  tarball) make_tarball ;;
  deb) make_deb ;;
  *) echo "usage: $0 tree|tarball|deb BAZEL_BIN OUTPUT" >&2 && exit 2 ;;
esac
