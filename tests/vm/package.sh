#!/bin/sh
# Runs in a Debian guest as a service, on two boots. tests/vm/test_package.py judges the output.
cd /work || exit
section() { echo "@@@ $1"; }
show() { systemctl show emberd --property "$1"; }
as() { user=$1 && shift && runuser -u "$user" -- "$@"; }
history() { as member emberctl dump -q --from 2000-01-01 --to "$(cat until)" --unit shop; }

# Gives up after five minutes, and the section then shows what is wrong.
await() {
	deadline=$(($(date +%s) + 300))
	until "$@" > /dev/null 2>&1 || [ "$(date +%s)" -gt $deadline ]; do sleep 0.5; done
}

has_rate() { emberctl status | grep "$1 Hz"; }
has_restarted() { [ "$(show NRestarts)" = "NRestarts=$1" ] && systemctl is-active emberd; }

child_named() {
	while read -r pid; do
		[ "$(cat "/proc/$pid/comm")" != "$1" ] || echo "$pid"
	done < /sys/fs/cgroup/system.slice/emberd.service/cgroup.procs
}

# The program and the perf map exist only in each service's own /tmp.
start_private_services() {
	systemd-run -q --unit shop -p PrivateTmp=yes -p Type=exec -p User=outsider \
		-p ExecStartPre='/bin/cp /work/spinner /tmp' sh -c 'exec /tmp/spinner 3000'
	systemd-run -q --unit jit -p PrivateTmp=yes -p Type=exec \
		./fake_jit append '10000000 100 generated_code
' run 0 3000
}

install_and_profile() {
	section install
	apt-get install -y -qq ./old.deb > log 2>&1 || cat log
	systemctl is-enabled emberd
	systemctl is-active emberd
	useradd --groups ember member
	useradd outsider
	section status
	as member emberctl status --json
	section outsider
	as outsider emberctl status
	section security
	systemd-analyze security emberd | tail -n 1
	section priority
	cut -d ' ' -f 19 "/proc/$(child_named emberd-collect)/stat"

	start_private_services
	section private
	as member emberctl capture -q 5 --unit shop
	section lines
	as member emberctl capture -q 2 --unit shop --lines
	section jit
	as member emberctl capture -q 5 --unit jit
	section tmp
	ls /tmp/spinner /tmp/perf-*.map
	systemctl stop shop jit
	date +%s > until
	section kernel
	as member emberctl capture -q --annotate -- dd if=/dev/zero of=/dev/null count=200000 status=none
	section alloc
	as member emberctl capture -q --type alloc -- ./allocations 200 2> /dev/null
	section offcpu
	as member emberctl capture -q --type offcpu -- sleep 1
	section history
	history
}

reload_and_restart() {
	section reload
	show MainPID
	printf '[sampling]\nfrequency = 19\n' >> /etc/ember/emberd.conf
	systemctl reload emberd && await has_rate 19
	emberctl status | grep -o '19 Hz'
	show MainPID
	section restarted
	systemctl restart emberd
	history
}

watchdog() {
	mkdir /run/systemd/system/emberd.service.d
	printf '[Service]\nWatchdogSec=20s\n' > /run/systemd/system/emberd.service.d/short.conf
	systemctl daemon-reload
	systemctl restart emberd
	section healthy
	sleep 45
	show NRestarts
	systemctl is-active emberd
	restarts=0
	for name in emberd-collect emberd-server emberd; do
		section "hung $name"
		kill -STOP "$(child_named $name)"
		restarts=$((restarts + 1))
		await has_restarted $restarts
		show NRestarts
		journalctl --sync
		journalctl -u emberd | grep -c "Failed with result 'watchdog'"
		has_rate 19 | grep -o '19 Hz'
	done
}

upgrade_and_remove() {
	section rebooted
	await systemctl is-active emberd
	history
	section upgrade
	show MainPID
	apt-get install -y -qq -o Dpkg::Options::=--force-confold ./new.deb > log 2>&1 || cat log
	show MainPID
	emberctl status | grep -o '19 Hz'
	section upgraded
	history
	section remove
	apt-get remove -y -qq ember-profiler > log 2>&1 || cat log
	systemctl is-active emberd
	ls -1d /usr/bin/emberctl /etc/ember/emberd.conf /run/ember /var/lib/ember/history 2> /dev/null
	section reinstalled
	apt-get install -y -qq ./new.deb > log 2>&1 || cat log
	history
	section purge
	apt-get purge -y -qq ember-profiler > log 2>&1 || cat log
	systemctl is-active emberd
	find /etc /usr /var/lib /run/ember* -name 'ember*' 2> /dev/null
}

# What `make install` staged, and then the steps of docs/install.md.
install_from_source() {
	section source
	userdel ember 2> /dev/null && groupdel ember
	tar -xf staged.tar -C / --no-overwrite-dir
	systemd-sysusers 2> /dev/null && systemctl enable -q --now emberd
	readlink "/proc/$(child_named emberd)/exe"
	stat -c %U "/proc/$(child_named emberd-server)"
	section captured
	usermod -aG ember member
	as member /usr/local/bin/emberctl capture -q -- ./spinner 2

	section elsewhere
	mkdir -p /srv/ember /etc/systemd/system/emberd.service.d
	printf '[Service]\nReadWritePaths=/srv/ember\n' > /etc/systemd/system/emberd.service.d/data.conf
	(umask 077 && echo 0123456789abcdef0123456789abcdef > /etc/ember/token)
	printf '%s\n' '[daemon]' 'data_dir = /srv/ember' \
		'[remote]' 'listen = 127.0.0.1:499' 'token_file = /etc/ember/token' > /etc/ember/emberd.conf
	systemctl daemon-reload
	systemctl restart emberd
	/usr/local/bin/emberctl --host http://127.0.0.1:499 --token-file /etc/ember/token status --json
	section moved
	ls -1 /srv/ember/history
}

export DEBIAN_FRONTEND=noninteractive
if [ -e until ]; then
	upgrade_and_remove
	install_from_source
else
	install_and_profile
	reload_and_restart
	watchdog
fi
section journal
journalctl -b -u emberd -o cat
section end
