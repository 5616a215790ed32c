#!/busybox/sh
# The guest's first process. It runs each line of its second serial port as a command.
# shellcheck shell=sh
/busybox/busybox --install -s /busybox
export PATH=/usr/bin:/usr/sbin:/busybox HOME=/work LC_ALL=C
/busybox/sh -e <<'END' || reboot -f
mkdir -p /proc /sys /dev /usr /etc /build /share /work /tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir /dev/shm
mount -t tmpfs -o size=90% shm /dev/shm
for module in /modules/*; do insmod "$module"; done
for name in build etc usr; do
	mount -t 9p -o ro,trans=virtio,cache=loose,msize=262144 "$name" "/$name"
done
/busybox/mount -t 9p -o trans=virtio share /share
/busybox/mount -t ext4 /dev/vda /work
/busybox/mkdir -p /work/tmp
/busybox/chmod 1777 /work /work/tmp
/busybox/mount -o bind /work/tmp /tmp
/busybox/ip link set lo up
echo +memory +hugetlb >/sys/fs/cgroup/cgroup.subtree_control
/busybox/stty -F /dev/ttyS1 raw -echo
END
# shellcheck disable=SC3045 # busybox has them
ulimit -n 16384 && ulimit -l unlimited
cd /work || reboot -f
exec </dev/ttyS1 >/dev/ttyS1 2>&1
echo "@exit 0"
while read -r line; do
	(eval "$line") </dev/null
	printf '\n@exit %d\n' $?
done
reboot -f
