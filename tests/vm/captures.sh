#!/bin/sh
# Takes one capture of each type from a running daemon. capture_checks.py reads the sections.

section cpu
emberctl capture --quiet -- read_loop 1

section "signal stack"
emberctl capture --quiet -- stacks signalled 0.5 1

section "huge pages"
echo 4 > /proc/sys/vm/nr_hugepages
emberctl capture --quiet -- moved_code hugetlb same 3

section python
PYTHONPATH=/bin/encodings.zip emberctl capture --quiet -- python3 -S -c '
import time
def spin():
    end = time.process_time() + 1
    while time.process_time() < end:
        pass
spin()' 2> /dev/null

# Its walk is loaded on demand, in BPF programs that replace the first ones.
section perl
emberctl capture --quiet -- perl -e 'sub spin { 1 while (times)[0] < 3 } spin' 2> /dev/null
section "perl waits"
emberctl capture --quiet --type offcpu -- perl -e 'sub nap { select(undef, undef, undef, 0.1) } nap for 1..30' 2> /dev/null

ip link set lo up
waits crowd 2 20 > /tmp/crowd &
crowd=$!
waits stuck > /tmp/stuck &
stuck=$!
until grep -qs ready /tmp/crowd && grep -qs ready /tmp/stuck; do
	sleep 0.1
done
# At once, so that they share one loading of the scheduler's hooks, which is slow under emulation.
(
	emberctl capture 1 --quiet --type wall --wakers --by state --pid $crowd > /tmp/wall &
	emberctl capture 1 --quiet --type offcpu --by state --pid $crowd,$stuck > /tmp/offcpu &
	emberctl capture 1 --quiet --type lock --state lock --pid $stuck > /tmp/lock &
	wait
)
section "recorded stalls"
emberctl stalls --quiet --json --pid $stuck --state lock
kill $crowd $stuck
for type in wall offcpu lock; do
	section $type
	cat /tmp/$type
done

section holders
emberctl capture --quiet --type lock --holders --by lock -- holders 3 2> /dev/null

section recorder
emberctl status --json
section "recorded crash"
incidents crash 2> /dev/null
emberctl events --quiet --json --kind crash
section rss
echo | emberctl capture --quiet --type rss -- incidents leaks 150 2> /dev/null
section "recorded rss"
emberctl dump --quiet --type rss --comm incidents

section faults
emberctl capture --quiet --type faults -- events faults 20 2> /dev/null
section spawn
emberctl capture --quiet --type spawn -- events spawn 2 2> /dev/null
section syscall
emberctl capture --quiet --type syscall -- events calls 8
section io
emberctl capture --quiet --type io -- sh -c 'echo 12345 > /tmp/written'
for type in alloc inuse; do
	section $type
	emberctl capture --quiet --type $type -- allocations 5
done

# This one keeps the programs loaded for the others, which is slow under emulation.
emberctl capture 1h --quiet --event software:emulation-faults --pid $$ > /dev/null &
keeper=$!
section uprobe
emberctl capture --quiet --event uprobe:nap --weight latency -- events calls 8
section tracepoint
emberctl capture --quiet --event tracepoint:syscalls:sys_enter_clock_nanosleep -- events calls 8
section kprobe
emberctl capture --quiet --event kprobe:hrtimer_nanosleep -- events calls 8
section kretprobe
emberctl capture --quiet --event kprobe:hrtimer_nanosleep --weight latency -- events calls 8
section counter
emberctl capture --quiet --event software:page-faults -- events faults 20 2> /dev/null
kill $keeper
wait $keeper
