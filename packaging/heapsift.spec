# The files are finished, and must not be stripped or compressed again.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# The rpm of RHEL 7 cannot read zstd.
%global _binary_payload w9.gzdio

Name: heapsift
Version: @VERSION@
Release: 1
Summary: Sampling heap profiler for Linux services
License: Apache-2.0 AND LGPL-2.1-or-later AND LGPL-3.0-or-later AND BSD-2-Clause AND BSD-3-Clause AND BSL-1.0 AND MIT AND Zlib
# The replacement is optional, so what it needs must not count.
AutoReqProv: no
Requires: glibc >= @GLIBC@

%description
Preload it into an unmodified program and open the profiles in pprof. It is
made to be left on in production, and can profile a process that is busy,
idle, stopped or already killed.

%install
cp -a %{tree}/usr %{buildroot}/

%files
/usr/bin/heapsift
/usr/include/heapsift
/usr/lib/libheapsift*.so
/usr/lib64/pkgconfig/*.pc
/usr/share/bash-completion/completions/heapsift
/usr/share/doc/heapsift
/usr/share/man/man1/heapsift.1.gz
