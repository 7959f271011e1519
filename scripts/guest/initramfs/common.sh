# shellcheck shell=dash
# What a netboot and a boot from disk have in common.

say() { echo "stand-in: $*"; }

# The lab watches the console for these words. Exiting would bury them under a
# kernel panic.
fail() {
	say "boot failed: $*"
	while :; do sleep 3600; done
}
trap 'fail "init stopped; the reason is above"' EXIT

# karg NAME prints the argument's last value, or 1 if it stands alone.
karg() {
	tr ' ' '\n' </proc/cmdline | awk -F= -v name="$1" '
		$1 == name { value = NF > 1 ? substr($0, length(name) + 2) : 1 }
		END { print value }'
}

start_kernel_services() {
	mount -t devtmpfs devtmpfs /dev
	mount -t proc proc /proc
	mount -t sysfs sysfs /sys
	mount -t tmpfs -o mode=755 tmpfs /run
	# An emulated CPU translates code anew for each address that it is loaded at,
	# so fixed addresses make every program start several times faster.
	echo 0 >/proc/sys/kernel/randomize_va_space
	for module in /modules/*; do
		insmod "$module"
	done
}

nic=eth0

# start_network sets $nic to the first one that has a cable.
start_network() {
	ip link set lo up
	for nic in /sys/class/net/eth*; do
		nic=${nic##*/}
		ip link set "$nic" up
		[ "$(cat "/sys/class/net/$nic/carrier")" = 0 ] || break
		say "$nic has no cable"
	done
	udhcpc -i "$nic" -f -q -n -t 30 -T 2 -s /dhcp-hook || fail "no DHCP server answered"
}

# has_work STAGE looks in the fetched config. Emulated, the engine takes over a
# second to find that a stage has nothing to do.
has_work() {
	case $1 in
	kargs) grep -qE '"should(Not)?Exist"' /run/ignition.json ;;
	disks | mount | umount) grep -qE '"(disks|raid|luks|filesystems)"' /run/ignition.json ;;
	esac
}

run_ignition() {
	local platform
	case $(karg ignition.firstboot) in
	'' | 0 | no | off) fail "the kernel argument ignition.firstboot is missing, so Ignition would not run" ;;
	esac
	platform=$(karg ignition.platform.id)
	[ -n "$platform" ] || fail "the kernel argument ignition.platform.id is missing"

	# The engine and the tools that it calls come from the root image. That keeps
	# the initramfs small, which matters because firmware downloads slowly.
	mount -o bind /sysroot/usr /usr
	for stage in fetch kargs disks mount files umount; do
		has_work "$stage" || continue
		PATH=/usr/lib/stand-in:/usr/sbin:/usr/bin /usr/lib/stand-in/ignition \
			-root /sysroot -platform "$platform" -stage "$stage" -config-cache /run/ignition.json -log-to-stdout ||
			fail "Ignition's $stage stage failed"
	done
	umount -l /usr
}

start_systemd() {
	# The real root asks for its own lease, with another client id, as machines do.
	ip address flush dev "$nic"
	ip link set "$nic" down
	for dir in dev proc run sys; do
		mount -o move "/$dir" "/sysroot/$dir"
	done
	say "starting systemd"
	exec switch_root /sysroot /usr/lib/systemd/systemd
}

/busybox/busybox --install -s /busybox
export PATH=/busybox:/usr/bin
