#!/bin/bash
# Turns what Bazel built into an installation, from the root of the checkout.
# usage: packaging/assemble.sh tree|tarball|deb|rpm BAZEL_BIN OUTPUT [SYSROOT]
# If OUTPUT is a directory, a package goes there under its usual name, which is
# printed. SYSROOT is that of a cross-build.
set -euo pipefail
# Services that change user must still be able to read the library.
umask 022

# The Debian packages whose code is inside our binaries.
COMPILED_IN=(
  libabsl-dev libc6-dev libcli11-dev libdeflate-dev libdw-dev libelf-dev libiberty-dev
  liblzma-dev libprotozero-dev libstdc++6 nlohmann-json3-dev zlib1g-dev
)
[[ $(pkg-config --static --libs libelf) != *-lzstd* ]] || COMPILED_IN+=(libzstd-dev)

kind=$1 bin=$2 output=$3 sysroot=${4:-}
# The program may be for another CPU, so it cannot be asked.
version=$(sed -n 's/.*kVersion.* = "\(.*\)";/\1/p' cli/version.h)
case $(readelf --file-header "$bin/cli/heapsift") in
  *AArch64*) cpu=aarch64 debian_cpu=arm64 ;;
  *) cpu=x86_64 debian_cpu=amd64 ;;
esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

make_tree() {
  local prefix=$1
  install -D -m 755 -t "$prefix/bin" "$bin/cli/heapsift"
  install -D -m 644 -t "$prefix/lib" "$bin"/malloc_hooks/libheapsift{,_tcmalloc}.so
  ln -sfn libheapsift.so "$prefix/lib/libheapsift_jemalloc.so"
  install -D -m 644 -t "$prefix/include/heapsift" malloc_hooks/heapsift.h
  install -D -m 644 "$bin/packaging/completion.sh" "$prefix/share/bash-completion/completions/heapsift"
  install -D -m 644 -t "$prefix/share/doc/heapsift" CHANGELOG.md LICENSE NOTICE README.md
  install -D -m 644 -t "$prefix/share/doc/heapsift/docs" docs/*
  mkdir -p "$prefix/lib/pkgconfig" "$prefix/share/man/man1"
  sed "s/@VERSION@/$version/" packaging/heapsift.pc >"$prefix/lib/pkgconfig/heapsift.pc"
  sed "s/@VERSION@/$version/" "$bin/packaging/heapsift.1" |
    gzip -9n >"$prefix/share/man/man1/heapsift.1.gz"
  local pair
  for pair in malloc:heapsift tcmalloc:heapsift_tcmalloc; do
    sed -e "s/@VERSION@/$version/" -e "s/@NAME@/${pair%:*}/" -e "s/@LIBRARY@/${pair#*:}/" \
      packaging/heapsift-linked.pc >"$prefix/lib/pkgconfig/heapsift-${pair%:*}.pc"
  done
}

# Prints the version of a Debian package that the build used.
package_version() {
  if [[ -n $sysroot ]]; then
    zcat "$sysroot/usr/share/doc/$1/changelog.Debian.gz" | sed -n '1s/.*(\(.*\)).*/\1/p'
  else
    dpkg-query -W -f '${Version}\n' "$1:$debian_cpu" 2>/dev/null ||
      dpkg-query -W -f '${Version}\n' "$1"
  fi
}

# The LGPL asks for its text, and for a way to the libraries' exact source.
add_licenses() {
  local licenses=$1/share/doc/heapsift/licenses package
  install -D -m 644 -t "$licenses" /usr/share/common-licenses/{GPL-3,LGPL-2.1,LGPL-3}
  # The same for every CPU, so not in a sysroot.
  install -m 644 /usr/share/doc/node-d3/copyright "$licenses/node-d3"
  dpkg-query -W -f 'node-d3 ${Version}\n' node-d3 >>"$licenses/VERSIONS"
  for package in "${COMPILED_IN[@]}"; do
    install -m 644 "$sysroot/usr/share/doc/$package/copyright" "$licenses/$package"
    echo "$package $(package_version "$package")" >>"$licenses/VERSIONS"
  done
}

# The oldest glibc that loads libheapsift.so, which is all that a package needs.
needed_glibc() {
  {
    echo 2.17
    readelf --wide --version-info "$bin/malloc_hooks/libheapsift.so" |
      sed -n '/WEAK/!s/.*Name: GLIBC_\([0-9.]\+\) .*/\1/p'
  } | sort -V | tail -n 1
}

deliver() {
  local file=$1 name=$2
  if [[ -d $output ]]; then
    install -m 644 "$file" "$output/$name"
    echo "$output/$name"
  else
    install -m 644 "$file" "$output"
  fi
}

make_tarball() {
  local prefix=$work/heapsift-$version
  make_tree "$prefix"
  add_licenses "$prefix"
  tar -C "$work" --sort=name --owner=0 --group=0 -czf "$work/package" "${prefix##*/}"
  deliver "$work/package" "heapsift-$version-linux-$cpu.tar.gz"
}

make_deb() {
  local root=$work/root
  make_tree "$root/usr"
  add_licenses "$root/usr"
  cat NOTICE LICENSE >"$root/usr/share/doc/heapsift/copyright"
  mkdir "$root/DEBIAN"
  sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$debian_cpu/" \
    -e "s/@SIZE@/$(du -sk "$root" | cut -f1)/" -e "s/@GLIBC@/$(needed_glibc)/" \
    packaging/control >"$root/DEBIAN/control"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  # Every dpkg reads gzip.
  dpkg-deb --root-owner-group -Zgzip --build "$root" "$work/package" >/dev/null
  deliver "$work/package" "heapsift_${version}_$debian_cpu.deb"
}

make_rpm() {
  local root=$work/root name=heapsift-$version-1.$cpu.rpm
  make_tree "$root/usr"
  add_licenses "$root/usr"
  # The libraries stay in /usr/lib, so that one LD_PRELOAD serves a mixed fleet.
  mkdir "$root/usr/lib64"
  mv "$root/usr/lib/pkgconfig" "$root/usr/lib64"
  sed -e "s/@VERSION@/$version/" -e "s/@GLIBC@/$(needed_glibc)/" \
    packaging/heapsift.spec >"$work/heapsift.spec"
  rpmbuild -bb --quiet --target "$cpu-linux" --dbpath "$work/database" \
    --define "_topdir $work/rpm" --define "_tmppath $work" --define "tree $root" \
    --define '_buildhost localhost' "$work/heapsift.spec" >/dev/null
  deliver "$work/rpm/RPMS/$cpu/$name" "$name"
}

case $kind in
  tree) make_tree "$output" ;;
  tarball) make_tarball ;;
  deb) make_deb ;;
  rpm) make_rpm ;;
  *) echo "usage: $0 tree|tarball|deb|rpm BAZEL_BIN OUTPUT [SYSROOT]" >&2 && exit 2 ;;
esac
