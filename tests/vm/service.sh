#!/bin/sh
# Runs in the guest as process 1, after the unit was written to /emberd.service. Hands over to
# systemd, which runs the checks below as a service of their own.
mkdir -p /etc/systemd/system /etc/ember /usr/sbin /usr/lib/systemd /var/lib
# Emulation on a crowded host can take longer than systemd waits by default.
printf '[Service]\nStandardError=append:/log\nTimeoutStartSec=5min\n' | cat /emberd.service - \
	> /etc/systemd/system/emberd.service
ln -s /bin/emberd /usr/sbin/emberd
ln -s /bin/systemd-executor /usr/lib/systemd/systemd-executor
systemd-sysusers /ember.sysusers
touch /etc/machine-id
for target in sysinit basic shutdown; do
	printf '[Unit]\nDescription=%s\n' $target > /etc/systemd/system/$target.target
done
printf '[Service]\nExecStart=/bin/sh -c "sh /checks > /dev/ttyS1 2>&1; poweroff -f"\n' \
	> /etc/systemd/system/checks.service

cat > /checks <<'END'
section() { echo "@@@ $1"; }
section start
systemctl start emberd && emberctl status --json ||
	{ cat /log; systemctl show --property ExecMainStatus emberd; section end; exit; }
section capture
emberctl capture -q -- spinner 1
section socket
stat -c '%a %U:%G' /run/ember/emberd.sock
section reload
printf '[sampling]\nfrequency = 0\n' > /etc/ember/emberd.conf
systemctl reload emberd 2> /dev/null || echo refused
printf '[sampling]\nfrequency = 19\n' > /etc/ember/emberd.conf
systemctl reload emberd && until emberctl status | grep -o '19 Hz'; do sleep 0.1; done
section removal
rm -r /var/lib/ember
emberctl dump -q > /dev/null
ls /var/lib/ember/history/history.db
section stop
systemctl stop emberd
systemctl show --property Result emberd
section end
END
exec systemd --unit=checks.service 
