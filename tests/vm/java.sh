#!/bin/sh
# Runs inside the arm64 guest. Sourced by init.

# shellcheck source=tests/vm/daemon.sh
. /daemon.sh

start_java() {
	: > /tmp/output
	"$(echo /usr/lib/jvm/*/bin/java)" -XX:+UseG1GC -Xmx128m -cp /classes "$@" \
		> /tmp/output 2>&1 &
	java=$!
	until grep -q warm /tmp/output; do
		kill -0 $java || { cat /tmp/output; poweroff -f; }
		sleep 0.5
	done
}

# Takes the section's name, and options for the capture.
capture_java() {
	section "$1"
	shift
	emberctl capture --quiet --user-only --pid $java "$@"
	kill -9 $java
	wait $java 2> /dev/null
}

start_daemon auto auto 9
start_java Shop 1000
capture_java shop -F 199 --thread '^java$' 3
for mode in mixed int; do
	start_java -X$mode Calls /classes/libcalls.so jni lambda dispatch copy allocate
	capture_java $mode -F 199 --by thread 4
done
# Small buffers make for more samples.
start_java -XX:TLABSize=100k -XX:-ResizeTLAB Garbage
capture_java alloc --type alloc 3
start_java Waits
sleep 1
capture_java waits --type offcpu --by thread,state 1
stop_daemon
section log
cat /tmp/log
section end
