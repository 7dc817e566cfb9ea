emberd.conf(5) "Ember" "Ember manual"

# NAME

emberd.conf - the settings of emberd

# DESCRIPTION

_/etc/ember/emberd.conf_ is an INI file in UTF-8: *[*_section_*]* lines, and
_key_ *=* _value_ lines. A comment starts with *#* or *;*, on a line of its own
or after a blank. Letter case does not matter in sections and keys, a value may
stand in quotes, and of two values for one key the later wins. An unknown
section or key is an error.

Durations are written like *250ms*, *90s*, *1h30m* or *7d*; sizes like *512K*,
*40M* or *1G*, in powers of 1024; switches as *true* or *false*.

SIGHUP applies changes, except to the keys that are marked as taking a restart.
*emberd --check-config* checks a file, and *emberd --print-config* shows the
outcome. Defaults stand after the equals sign below.

# [daemon]

All of this section takes a restart.

*socket* = /run/ember/emberd.sock
	The local socket.

*socket_group* =
	The group that may use the socket. By default *ember*, where it exists.

*data_dir* = /var/lib/ember
	The history is kept in its subfolder _history_, which belongs to *user*.

*user* =
	The user that samples and serves. By default *ember*, or else an id that no
	account has. A daemon that root did not start stays with its own user.

*max_memory* = auto
	A ceiling on the proportional set size of the three lasting processes, plus
	their BPF maps and perf rings. *auto* is about a quarter of the RAM, more on a
	small host and less in a cgroup with a limit, and grows at the start to fit
	*cache_size* and the other *max_memory* keys. 0 is none: each table then keeps
	only to its own limit.

	To keep to it, caches are emptied, times are rounded, and the rarest
	stacks count as *[over budget]*; totals stay right. A size overrules *cache_size*
	and the other *max_memory* keys where they do not fit, with a warning. A value
	that is too low for the host's CPUs is refused, and the message gives the least.

	It does not cover the page cache, the kernel's socket buffers and page tables,
	*emberctl*, or the short-lived helpers that read names and source lines, ask
	debuginfod and attach to JVMs.

# [sampling]

*frequency* = 49
	Always-on samples a second on each CPU, from 1 to 999.

*sampler* = auto
	*bpf* copies only the stack in use. *perf* needs no BPF, and costs more.
	*auto* takes bpf wherever the kernel allows it. Takes a restart.

*always_on* = true
	If false, nothing is sampled except during captures.

*max_samples_per_second* = 50000
	Over all CPUs. A rate that would pass it is lowered, and reported.

*cache_size* = 0
	Memory for symbol tables and stacks. 0 is 12M, plus 512K for each CPU.

*debug_folders* =
	Where debug files are, besides _/usr/lib/debug_, separated by colons.

*history_labels* =
	The keys of the programs' own labels that the history keeps, separated by
	commas. Labels may hold personal data. Captures keep them all.

# [symbols]

*debuginfod* =
	Servers to fetch debug files from, as URLs separated by spaces. They are
	asked when an answer has unnamed frames or needs lines. This takes the
	package libdebuginfod1.

*debuginfod_cache_size* = 1G
	The most that fetched files may take, in _debuginfod_ in the data folder.

# [history]

*max_age* = 7d
	How long samples are kept.

*max_size* = 1G
	The most that the history may take on disk. It wins over *max_age*, and is
	held to half the size of the file system.

*exact_age* = 2h
	How long samples keep their millisecond, thread id and CPU.

*fine_age* = 2d
	How long times are kept to 10 s, before that becomes 5 minutes.

*save_interval* = 5s
	The shortest pause between saves. A save waits for the next batch of samples,
	which comes within 4 s.

*storage* = disk
	Or *memory*. Takes a restart.

*max_memory* = 16M
	The most that unsaved samples may take, or the whole history in memory.

# [recorder]

What the history keeps beside CPU samples, for the whole host.

*waits* = true
	Waiting time by stack and state, and each wait of 50 ms or more.

*runs* = true
	Each run that is far longer than its thread's usual one.

*memory* = true
	The resident size of each process, and its growth by stack.

*events* = true
	OOM kills, crashes, and the starts of units and containers.

# [states]

A thread that blocks under one of these functions is in that state, whatever the
built-in rules say. Each is a list of shell patterns, separated by commas. A key
may be repeated.

*lock* =
	Waiting for another thread or process to let go of something.

*disk* =
	Waiting for storage.

*network* =
	Waiting for a peer's reply.

*sleeping* =
	Waiting for a timer.

*idle* =
	Waiting for work. Such waits are never stalls, and are sampled sparsely.

# [wall]

Keeps a finer wall-clock profile of chosen processes in the history, for
*emberctl dump --type wall*. It is off until *units* or *comm* is set. A process
may fit either.

*units* =
	systemd units, separated by commas or spaces.

*comm* =
	A POSIX extended regular expression for the names of processes or of their
	executables.

*frequency* = 9
	Samples for each second of a thread's time. Longer waits are kept exactly.

# [capture]

*max_memory* = 32M
	For each capture. Near it, times are rounded; past it, new stacks count as
	*[over budget]*. Totals stay right, and the profile carries a note.

*allow_sensitive* = false
	Let the socket's group, and not only root, start captures that can show
	secrets: *--event* and *--type io*. The group can then read any function's
	arguments.

# [runtimes]

*jvm_perfmap_interval* = 0
	Ask each busy JVM of an unknown version to write its map this often, as *emberctl
	capture --jvm-perfmap* does, so that the history has its names. 0 is never.

# [remote]

The files are opened by root, and read again on SIGHUP. A token or key file that
other users can read is refused; its group may read it.

*listen* =
	Also serve on TCP: _host_:_port_, [_ipv6_]:_port_, or :_port_ for every
	address. The port is 7499 if left out; with 0 the log names a free one.
	Takes a restart.

*token_file* =
	Needed with *listen*. Up to 64 tokens, one on each line; lines that start
	with *#* are comments. The log names a token by its position.

*cert_file* =
	The TLS certificate, followed by its chain, as PEM. Needed beyond loopback.

*key_file* =
	Its private key, as PEM and without a passphrase.

*client_ca_file* =
	If set, clients must also show a certificate from one of these authorities.

*allow_plain_text* = false
	Serve without TLS beyond loopback. Anyone on the path can then read the
	tokens and the profiles.

*allow_probes* = false
	Let TCP clients start captures that touch a process: probes and JVM attach.

*allow_sensitive* = false
	Let TCP clients start captures that can show secrets: *--event* and *--type io*.
	Those that touch a process need *allow_probes* too.

# [push]

Sends the history to Grafana Pyroscope, or by OpenTelemetry's OTLP/HTTP. The files
are opened as those of *[remote]* are.

Each *[push* _name_*]* is one more destination, up to seven, with the same keys and
defaults. A name has up to 32 letters, digits, \_ and -. What is unsent is kept under
it. On the command line, write *--set* "push _name_.url=...".

*url* =
	The backend, such as _https://pyroscope.example:4040_. A path is taken as a
	prefix of the protocol's own. Empty: nothing is pushed.

*protocol* = pyroscope
	*pyroscope* for its Push API, or *otlp*.

*types* =
	A list of *cpu*, *offcpu* and *rss*. Empty: *cpu* for Pyroscope's protocol, and
	all three for OTLP.

*label* =
	_name_*=*_value_, on every profile. Each use of this key adds one, up to 20.
	A label named *host* or *service_name* replaces Ember's own. For OTLP it is an
	attribute of the resource, and its name may hold dots.

*tenant* =
	Sent as *X-Scope-OrgID*.

*username* =
	For Basic authentication, with *password_file*.

*password_file* =
	Its first line is the password.

*token_file* =
	Holds a bearer token, to use in place of those two.

*headers_file* =
	Holds more headers, each on a line like _Api-Key: value_. They count as secrets.

*ca_file* =
	Trust these authorities, as PEM, instead of the system's.

*cert_file* =
	A client certificate, followed by its chain, as PEM.

*key_file* =
	Its private key, as PEM and without a passphrase.

*allow_plain_text* = false
	Send the password, token or headers without TLS beyond loopback.

*proxy* =
	An HTTP proxy, such as _http://proxy:3128_, or *none*. Empty: *https_proxy*,
	*http_proxy* and *no_proxy* in the environment decide, except for loopback.
	Only there may the URL hold a user and a password.

*interval* = 15s
	The time that one profile covers, from 1s to 10m.

*timeout* = 10s
	How long one request may take.

*max_age* = 1h
	The oldest samples that the backend accepts. After an outage, older ones
	are passed over, and counted as expired.

# EXAMPLE

```
[sampling]
frequency = 99

[remote]
listen = [::]:7499
token_file = /etc/ember/token
cert_file = /etc/ember/cert.pem
key_file = /etc/ember/key.pem
```

# SEE ALSO

*emberd*(8), *emberctl*(1)
