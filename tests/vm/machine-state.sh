#!/bin/sh
# Runs inside the guest, which starts with its second CPU offline. Sourced by init.

# shellcheck source=tests/vm/daemon.sh
. /daemon.sh

collector_capabilities() {
	grep -l '^Name:.emberd-collect' /proc/[0-9]*/status | xargs sed -n 's/^CapPrm:.//p'
}

section paranoia
cat /proc/sys/kernel/perf_event_paranoid
start_daemon first auto
section "bpf capabilities"
collector_capabilities
section status
emberctl status --json
section rings
emberctl status --json | grep -o '"kernel_memory_bytes": *[0-9]*'
emberctl capture --quiet -F 999 -o /dev/null -- emberctl status --json | grep -o '"kernel_memory_bytes": *[0-9]*'
# shellcheck source=tests/vm/captures.sh
. /captures.sh

# As on a kernel without kprobes. These programs hold the walk of every runtime at once.
section fentry
mount -t tmpfs none /sys/bus/event_source/devices
emberctl capture --quiet --event kprobe:hrtimer_nanosleep --weight latency -- events calls 8
umount /sys/bus/event_source/devices

section "cpu added"
set_cpu 1 on
await_cpus 2
spin_until_sampled 1
section "cpu back"
set_cpu 1 off
set_cpu 1 on
spin_until_sampled 1

section module
insmod /brd.ko rd_nr=1 rd_size=16384
emberctl capture --quiet -F 299 -- sh -c \
	'for _ in 1 2 3 4 5 6 7 8 9 10 11 12; do dd if=/dev/zero of=/dev/ram0 bs=64k count=256 oflag=direct; done 2> /dev/null'

section "clock step"
spinner 0.5
date -s "@$(($(date +%s) + 7200))" > /dev/null
read_loop 0.5
emberctl dump --quiet --last 1h --comm '^(spinner|read_loop)$'
section "before the step"
emberctl dump --quiet --from -3h --to -1h --comm '^spinner$'
section other
stop_daemon

echo 2 > /proc/sys/kernel/kptr_restrict
section log
cat /tmp/log
start_daemon second perf
section "perf status"
emberctl status --json
section "perf capabilities"
collector_capabilities
section "hidden kernel"
emberctl capture --quiet -- read_loop 1
section "hidden doctor"
emberctl doctor --json --comm read_loop
section other
stop_daemon

# Last, since it cannot be undone. Without securityfs afterwards, as in a container.
mount -t securityfs none /sys/kernel/security
echo confidentiality > /sys/kernel/security/lockdown
umount /sys/kernel/security
section "lockdown refusal"
emberd --config /dev/null --data-dir /tmp/third --sampler bpf
section "lockdown doctor"
emberctl doctor --json 2> /dev/null
start_daemon third auto
section "lockdown status"
emberctl status --json
section "lockdown capture"
emberctl capture --quiet -- spinner 0.5
section "lockdown trigger"
emberctl capture --quiet --type offcpu -- true
section log
stop_daemon
cat /tmp/log
section end
