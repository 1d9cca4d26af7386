#!/bin/dash
# The first process of the machine that scripts/test-aarch64 boots. It runs each
# line of /tests/list, which is a test program and a filter.
export PATH=/usr/bin TEST_TMPDIR=/tmp GTEST_BRIEF=1

# A mount namespace cannot be made private while its root is the initial one.
if [ "${1:-}" != moved ]; then
  mkdir /moved
  busybox mount --bind / /moved
  exec busybox chroot /moved /init moved
fi
busybox mount -t proc proc /proc
busybox mount -t sysfs sysfs /sys
busybox mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
busybox mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
busybox mount -t tmpfs tmpfs /dev/shm
busybox mount -t tmpfs tmpfs /tmp

verdict="all tests passed"
cd /tests || exit
while read -r program filter; do
  "$program" --gtest_color=no --gtest_filter="$filter" </dev/null || verdict="tests failed"
done <list
echo "$verdict"
busybox poweroff -f
