#!/bin/sh
# Runs inside the arm64 guest. Sourced by init.

# shellcheck source=tests/vm/daemon.sh
. /daemon.sh

section features
grep -m1 Features /proc/cpuinfo

for sampler in auto perf; do
	start_daemon $sampler $sampler 9
	section "$sampler status"
	emberctl status --json
	for program in /bin/stacks-*; do
		section "$sampler ${program#*-}"
		# shellcheck disable=SC2016
		emberctl capture --quiet -F 199 --user-only -- sh -c '
			for shape in sorting copying reading through_stub timing realigned signalled; do
				$0 $shape 0.4
			done
			$0 recursion 0.4 3
			$0 huge_frame 0.4
			THREAD=1 $0 page_frames 0.4' "$program"
	done
	section "$sampler go"
	emberctl capture --quiet -F 199 --user-only -- sh -c 'gopher spin 0.5; gopher busy 3'
	if [ $sampler = auto ]; then
		# shellcheck source=tests/vm/captures.sh
		. /captures.sh
		section cycles
		emberctl capture --quiet --event hardware:cycles -- read_loop 1 2>&1
		requests tenants 1000 &
		until emberctl dump --quiet --pid $! | grep -q main.tenants; do
			sleep 1
		done
		section "go labels"
		emberctl capture 2 --quiet --pid $! --by label:tenant
		kill $!
		sleep 1000 | plain park 100 > /tmp/parked &
		until grep -qs ready /tmp/parked; do
			sleep 0.1
		done
		section goroutines
		emberctl capture 1 --quiet --type goroutine --pid $!
		kill $!
		section "go alloc"
		emberctl capture --quiet --type alloc -- plain trickle 10 < /dev/null 2>&1 | grep -vx 'done'
	fi
	section "$sampler kernel"
	emberctl capture --quiet -- read_loop 1
	stop_daemon
done
section log
cat /tmp/log
section end
