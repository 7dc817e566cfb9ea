#!/bin/sh
# Installs the tarball as its manual says, and profiles a program.

cd /tmp || exit
tar -xzf /bin/ember-*.tar.gz && mv ember-* ember && ember/install
PATH=/usr/local/sbin:/usr/local/bin:$PATH
emberd &
daemon=$!
until emberctl status > /dev/null 2>&1; do
	kill -0 $daemon || break
	sleep 0.2
done
echo "@@@ status"
emberctl status --json
echo "@@@ history"
spinner 3 > /dev/null &
wait $!
emberctl dump --quiet --pid $!
echo "@@@ end"
kill $daemon
wait $daemon
