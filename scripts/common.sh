# Shared by the scripts in this directory; source it.
# shellcheck shell=bash

ROOT=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)

# Also before it is installed.
debian_python_version() {
  if grep -qs '^12' /etc/debian_version; then echo 3.11; else echo 3.13; fi
}

# bazel-bootstrap brings the JDK that it runs on.
BUILD_PACKAGES=(
  bazel-bootstrap g++ libabsl-dev libcli11-dev libdeflate-dev libelf-dev zlib1g-dev
  libboost-dev libdw-dev libgoogle-perftools-dev libiberty-dev liblzma-dev libprotozero-dev
  nlohmann-json3-dev node-d3 pkgconf
)
# binutils gives pprof file names and lines.
PPROF_PACKAGES=(binutils golang-github-google-pprof-dev golang-go)
# shellcheck disable=SC2034
TEST_PACKAGES=(
  "${BUILD_PACKAGES[@]}" "${PPROF_PACKAGES[@]}"
  libbenchmark-dev libgmock-dev libgtest-dev libjemalloc-dev libmimalloc-dev
  google-perftools libunwind-dev nginx-light python3 redis-server redis-tools strace
  default-jdk-headless nodejs libgc-dev man-db openssh-client
  libcpp-httplib-dev musl-tools rocksdb-tools rpm cpio chromium chromium-driver
  debuginfod gunicorn python3-dev python3-flask python3-numpy rustc xz-utils
  android-libboringssl cmake curl git libseccomp-dev valgrind
  lua5.4 mariadb-client-core mariadb-server-core php-cli python3-greenlet
  ca-certificates dwz python3-lxml python3-gevent clang libc++1 libc++abi1
  heaptrack jq sqlite3 ruby ruby-sinatra puma
)
# CPython's own tests, whose package is named after Debian's version.
TEST_PACKAGES+=(python3-venv "libpython$(debian_python_version)-testsuite")
# From Debian 13 on, binutils no longer has it.
command -v ld.gold >/dev/null || TEST_PACKAGES+=(binutils-gold)
# Under systemd, to install these would open network ports and replace the
# machine's time service. Their tests are skipped where they are missing.
[[ -d /run/systemd/system ]] || TEST_PACKAGES+=(chrony fcgiwrap memcached openssh-server postgresql prometheus)

say() {
  echo "heapsift: $*" >&2
}

die() {
  say "$@"
  exit 1
}

# Shows the usage in $2 and exits: with success if $1 asked for help.
usage() {
  if [[ $1 == -h || $1 == --help ]]; then
    echo "usage: $2"
    exit 0
  fi
  say "usage: $2"
  exit 2
}

# Like run_bazel, this leaves stdin and stdout to the profiled command.
run_apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=120 "$@" </dev/null >&2
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian; assuming that you have the equivalents of: $*"
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    die "sudo is missing; as root, run: apt-get install ${missing[*]}"
  fi
  say "installing ${missing[*]}"
  local install=(install -y --no-install-recommends "${missing[@]}")
  # The package lists may be absent, or name versions that the mirror dropped.
  if apt-get --simulate "${install[@]}" &>/dev/null && run_apt_get "${install[@]}"; then
    return
  fi
  run_apt_get update || say "apt-get update failed; trying the lists at hand"
  run_apt_get "${install[@]}" || die "cannot install ${missing[*]}"
}

# Runs Debian's Bazel in the checkout, or the one that $BAZEL names. Another
# one on PATH may be a launcher that downloads a version we do not support.
run_bazel() {
  local bazel=${BAZEL:-/usr/bin/bazel}
  [[ -n ${BAZEL:-} || -x $bazel ]] || bazel=bazel
  (cd "$ROOT" && "$bazel" "$@" </dev/null)
}

# Builds the given targets and sets BIN to the directory that holds them. The
# first argument may be a --config.
build() {
  local config=()
  [[ $1 != --config=* ]] || config=("$1")
  run_bazel build --show_result=0 --ui_event_filters=-info "$@" >&2
  # shellcheck disable=SC2034
  BIN=$(run_bazel info "${config[@]}" --ui_event_filters=-info --noshow_progress bazel-bin)
}

# Builds the product for the CPU in $1, and sets BIN. SYSROOT becomes that of a
# cross-build, or else empty.
build_for_cpu() {
  local config=()
  SYSROOT=
  case $1 in
    "$(uname -m)") ;;
    aarch64)
      # shellcheck disable=SC2034
      SYSROOT=$("$ROOT/scripts/sysroot-aarch64")
      config=(--config=aarch64)
      ;;
    *) die "cannot build for $1 on $(uname -m); the one cross-build is for aarch64" ;;
  esac
  build "${config[@]}" //cli:heapsift //packaging:completion //packaging:man_page
}
