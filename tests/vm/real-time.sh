#!/bin/sh
# Runs inside a guest whose kernel has PREEMPT_RT. Sourced by init.

# shellcheck source=tests/vm/daemon.sh
. /daemon.sh

section kernel
uname -v
start_daemon first auto
# shellcheck source=tests/vm/captures.sh
. /captures.sh

# Each new thread needs memory inside the scheduler, where this kernel's allocator may sleep.
section "new threads"
emberctl capture --quiet --type offcpu -- sh -c '
for _ in 1 2 3; do events spawn 150 & done; wait' 2> /dev/null
stop_daemon
section "kernel log"
dmesg
section end
