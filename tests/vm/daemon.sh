#!/bin/sh
# What the scripts in a guest share.

# Takes a name for the data folder, and a sampler.
start_daemon() {
	emberd --config /dev/null --data-dir "/tmp/$1" --sampler "$2" --frequency "${3:-99}" 2>> /tmp/log &
	daemon=$!
	until emberctl status > /dev/null 2>&1; do
		kill -0 $daemon || { cat /tmp/log; poweroff -f; }
		sleep 0.2
	done
}

stop_daemon() {
	kill "$daemon"
	wait "$daemon"
}

await_cpus() {
	until emberctl status --json | grep -q "\"cpus\": *$1\\b"; do
		sleep 0.2
	done
}

# Takes a CPU's number, and "on" or "off".
set_cpu() {
	echo "$2" > "/sys/devices/system/cpu/cpu$1/online"
}

# Spins on a CPU until the always-on samples show it there.
spin_until_sampled() {
	taskset -c "$1" spinner 1000 &
	for _ in $(seq 60); do
		emberctl dump --quiet --pid $! --cpu "$1" | grep 'main;outer;hot' && break
		sleep 0.3
	done
	kill $!
}
