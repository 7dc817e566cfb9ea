#!/bin/sh
# Runs inside the guest, which starts with its second CPU offline. Sourced by init.

start_daemon() {
	emberd --config /dev/null --data-dir "/tmp/$1" --sampler "$2" --frequency 99 2>> /tmp/log &
	daemon=$!
	until emberctl status > /dev/null 2>&1; do
		kill -0 $daemon || { cat /tmp/log; poweroff -f; }
		sleep 0.2
	done
}

stop_daemon() {
	kill $daemon
	wait $daemon
}

await_cpus() {
	until emberctl status --json | grep -q "\"cpus\": *$1"; do
		sleep 0.2
	done
}

set_cpu() {
	echo "$1" > /sys/devices/system/cpu/cpu1/online
}

# Spins on the second CPU until the always-on samples show it there.
spin_until_sampled() {
	taskset -c 1 spinner 1000 &
	for _ in $(seq 60); do
		emberctl dump --quiet --pid $! --cpu 1 | grep 'main;outer;hot' && break
		sleep 0.3
	done
	kill $!
}

start_daemon first auto
section status
emberctl status --json
section stacks
emberctl capture --quiet -- read_loop 1

section python
PYTHONPATH=/bin/encodings.zip emberctl capture --quiet -- python3 -S -c '
import time
def spin():
    end = time.process_time() + 1
    while time.process_time() < end:
        pass
spin()' 2> /dev/null

section waiting
waits crowd 2 20 > /dev/null &
until grep -q pause /proc/$!/wchan; do
	sleep 0.1
done
emberctl capture 1 --quiet --type wall --wakers --by state --pid $!
kill $!

for type in faults spawn syscall; do
	section $type
	emberctl capture --quiet --type $type -- events spawn 2 2> /dev/null
done
for type in alloc inuse; do
	section $type
	emberctl capture --quiet --type $type -- allocations 5
done

section "cpu added"
set_cpu 1
await_cpus 2
spin_until_sampled
section "cpu back"
set_cpu 0
set_cpu 1
spin_until_sampled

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
start_daemon second perf
section "hidden kernel"
emberctl capture --quiet -- read_loop 1
section "hidden doctor"
emberctl doctor --json --comm read_loop
section log
stop_daemon
cat /tmp/log
section end
