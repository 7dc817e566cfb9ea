#!/bin/sh
# Runs inside a guest. Sourced by init.

# shellcheck source=tests/vm/daemon.sh
. /daemon.sh

# Takes the section's name, a frame that shows the program to be warm, and node's arguments.
capture_node() {
	section "$1"
	warm=$2
	shift 2
	node "$@" &
	for _ in $(seq 60); do
		emberctl capture --quiet --tid $! -F 49 1 | grep -qF "$warm" && break
	done
	emberctl capture --quiet --user-only --tid $! -F 199 2
	kill -9 $!
	wait $! 2> /dev/null
}

start_daemon auto auto 9
capture_node optimised "prices (" /scripts/chain.js 1000
capture_node interpreted "prices (" --no-opt --no-sparkplug /scripts/chain.js 1000
capture_node wasm "run (wasm)" --liftoff-only /scripts/wasm.js 1000
section alloc
# The stacks of its start would take minutes to print.
emberctl capture --quiet --type alloc -F 999 -- node /scripts/garbage.js 600 /tmp/made |
	grep -E ';(large|small|huge) \('
section made
cat /tmp/made
echo
stop_daemon
section log
cat /tmp/log
section end
