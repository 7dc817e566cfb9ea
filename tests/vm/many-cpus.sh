#!/bin/sh
# Runs inside a guest with 16 CPUs. Sourced by init. The host may have far fewer, so the rates are
# low and the spinners are brief.

# shellcheck source=tests/vm/daemon.sh
. /daemon.sh

spin_on_every_cpu() (
	awk '$1 == "processor" { print $3 }' /proc/cpuinfo | xargs -P 16 -I CPU taskset -c CPU spinner 1
)

for sampler in bpf perf; do
	set_cpu 5 off
	set_cpu 15 off
	start_daemon $sampler $sampler 7
	section "$sampler status"
	emberctl status --json

	section "$sampler at start"
	for _ in $(seq 10); do
		spin_on_every_cpu
		emberctl dump --quiet --comm spinner --by cpu --user-only > /tmp/all
		[ "$(grep -c 'outer;hot [0-9]*$' /tmp/all)" -lt 14 ] || break
	done
	cat /tmp/all

	# The capture is running before the CPUs come and go.
	section "$sampler during a capture"
	# shellcheck disable=SC2016
	emberctl capture -F 19 --by cpu --user-only -- sh -c '
		. /daemon.sh
		set_cpu 5 on
		set_cpu 9 off
		set_cpu 15 on
		set_cpu 9 on
		await_cpus 16
		for cpu in 5 9 15; do
			spin_until_sampled $cpu > /tmp/back.$cpu
			taskset -c $cpu spinner 0.5
		done' 2>> /tmp/log
	for cpu in 5 9 15; do
		section "$sampler back $cpu"
		cat /tmp/back.$cpu
	done
	section "$sampler last status"
	emberctl status --json
	stop_daemon
done
section log
cat /tmp/log
section end
