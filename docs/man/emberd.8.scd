emberd(8) "Ember" "Ember manual"

# NAME

emberd - sample every CPU all the time, and keep the history

# SYNOPSIS

*emberd* [_option_]...

# DESCRIPTION

*emberd* samples the stacks of the whole host, keeps them on the host, and
answers *emberctl*(1) and any HTTP client. It runs in the foreground, logs to
stderr, and creates its folders. Start it as root.

Two daemons coexist if each has its own socket and data folder. A second one on
the same socket or folder refuses to start. A socket that a killed daemon left
behind is replaced.

# OPTIONS

Options win over the config file, also after a reload.

*-c*, *--config* _file_
	The config: see *emberd.conf*(5). The default, _/etc/ember/emberd.conf_,
	may be absent.

*--socket* _path_
	Short for *--set daemon.socket=*_path_.

*--data-dir* _dir_
	Short for *--set daemon.data_dir=*_dir_.

*-F*, *--frequency* _hz_
	Short for *--set sampling.frequency=*_hz_.

*--sampler* auto|bpf|perf
	Short for *--set sampling.sampler=*_name_.

*--max-memory* _size_
	Short for *--set daemon.max_memory=*_size_.

*--listen* _host_:_port_
	Short for *--set remote.listen=*_host_:_port_.

*--token-file* _file_
	Short for *--set remote.token_file=*_file_.

*--set* _section_._key_=_value_
	Sets any key of the config. May be repeated.

*--check-config*
	Checks the settings, and the tokens and certificates that they name, and
	exits.

*--print-config*
	Prints every key with the value that it would have, and exits.

*--standalone*
	Serves captures only, keeps no history, prints a line on stdout once it is
	ready, and on exit removes the socket's folder if that is empty.
	*emberctl capture --standalone* uses this.

*-h*, *--help*; *-V*, *--version*
	Show the help, or the version.

# SIGNALS

*SIGHUP*
	Reads the config, the tokens and the certificates again. If any of them is
	bad, all old settings stay in force, and the log says why.

*SIGTERM*, *SIGINT*
	Saves every sample up to that moment, and exits with 0.

Under systemd it reports readiness once it samples. It feeds the watchdog only
while all three processes answer.

# PROCESSES

[[ *Name*
:[ *Rights*
:< *Job*
|  emberd
:  root
:  Reads the config, opens files and listeners, starts the others
|  emberd-collect
:  _user_, with the capabilities below; no sockets
:  Samples, unwinds and names
|  emberd-server
:  _user_, with no capabilities
:  Stores and answers; sees only named profiles

_user_ is *ember*, or else an id that no account has. The last two are not
dumpable, and a seccomp filter keeps them from exec, ptrace, mounts and
namespaces. If one process dies, all end, and the exit status is 1. Work that
needs other rights goes to helpers, which the supervisor starts for one request
and ends at a time limit.

The collector keeps CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH,
CAP_CHECKPOINT_RESTORE and CAP_SYSLOG. It never keeps CAP_SYS_ADMIN: the
supervisor opens its perf events. It keeps two others only as stand-ins:

[[ *Capability*
:< *Kept when*
|  CAP_DAC_OVERRIDE
:  CAP_DAC_READ_SEARCH is missing
|  CAP_IPC_LOCK
:  RLIMIT_MEMLOCK cannot be lifted

# ROUTES

The socket and the TCP listener serve the same routes, over HTTP/1.1. Parameters
are named as the options of *emberctl*(1) are. On TCP every route but
*/healthz* needs a token, as *Authorization: Bearer* or as the password of Basic.
An error is one line of text.

*GET /v1/status*
	As *emberctl status --json*.

*GET /v1/profile*
	As *emberctl dump*.

*GET /v1/timeline*
	As *emberctl timeline --json*.

*GET /v1/diff*
	As *emberctl diff*, of the ranges *before* and *after*.

*GET /v1/explain*, *GET /v1/stalls*, *GET /v1/events*
	As those commands with *--json*.

*GET /v1/probes*
	As *emberctl probes --json*. Takes *pattern* and *pid*.

*GET /v1/threads*
	As *emberctl threads --json*. Takes a range, *seconds* or *stacks*, and a
	selection.

*GET /v1/doctor*
	As *emberctl doctor --json*. Also takes *type*.

*GET /v1/capture*
	As *emberctl capture*. Closing the connection ends it.

*POST /v1/captures*
	Starts a capture, and answers with its *id* once it is armed.

*GET /v1/captures/*_id_
	How far that capture is.

*POST /v1/captures/*_id_*/finish*, *GET /v1/captures/*_id_*/profile*
	End its sampling, and read its profile so far. The capture stays.

*GET /v1/captures/*_id_*/doctor*
	The findings of *emberctl doctor --json*, for that capture.

*POST /v1/captures/*_id_*/stop*
	Ends it if it still runs, and answers with the profile.

*GET /debug/pprof/profile*
	The next *seconds* of the always-on samples, as Go's net/http/pprof gives
	them. With *fit-pyroscope*, within Pyroscope's limits and without labels.

*GET /metrics*
	See *METRICS*.

*GET /*
	The viewer, as *emberctl web* serves it. On every route, what a page from
	another origin makes a browser ask for is refused.

*GET /healthz*
	"ok".

# METRICS

Counts of samples are of the always-on samples, since the daemon started.

*ember_info*{version,sampler}
	Always 1.

*ember_sampling*
	1 while the collector answers.

*ember_frequency_hertz*, *ember_cpus*, *ember_uptime_seconds*
	The rate in force, the CPUs that are sampled, and the time since the start.

*ember_samples_total*, *ember_samples_lost_total*{reason}
	Samples that were kept, and those that were lost.

*ember_stacks_complete_total*, *ember_stacks_truncated_total*{reason}
	Samples whose user stack reached its root, and those where it was cut.

*ember_frames_named_total*, *ember_frames_unnamed_total*{reason}
	Frames with and without a name.

*ember_samples_missing_frames_total*
	Samples that lack frames of their runtime.

*ember_recorder_on*, *ember_recorder_backed_off*
	By _part_: whether it is on, and whether its hook is over its budget.

*ember_process_records_lost_total*
	The kernel's records of mmap, exec, fork and exit that were lost.

*ember_processes*, *ember_files*
	Processes and executable files that are tracked.

*ember_captures*, *ember_captures_started_total*
	Captures that are running, and all that were started.

*ember_cpu_seconds_total*, *ember_memory_bytes*, *ember_kernel_memory_bytes*
	The three processes' CPU time and proportional set size, and the kernel's
	memory in rings and maps.

*ember_memory_used_bytes*, *ember_memory_ceiling_bytes*
	All that counts towards *max_memory* in [daemon], and its value if it is set.

*ember_memory_cache_evictions_total*, *ember_memory_samples_hurried_total*
	How often that ceiling emptied the caches, and the samples whose files it had
	no memory to read.

*ember_memory_captures_coarsened_total*
	Captures that lost detail to it while they ran.

*ember_memory_answers_coarsened_total*, *ember_memory_answers_refused_total*
	Answers that lost detail to it, and requests that it had no memory for.

*ember_steal_seconds_total*
	CPU time that a hypervisor took from the host. Samples include it.

*ember_history_bytes*, *ember_history_start_time_seconds*
	The size of the history, and when its oldest sample was taken.

*ember_history_saving*, *ember_history_damaged_total*
	1 while saves work, and the damaged parts that were found.

*ember_history_samples_unsaved*, *ember_history_samples_dropped_total*
	Samples that wait for the disk, and those that waited too long.

*ember_push_working*, *ember_push_lag_seconds*
	1 if the backend took the last profile, and the age of the oldest sample
	that is still to go. The push metrics are absent while push is off. Those of
	a named destination have the label *destination*.

*ember_push_samples_sent_total*, *ember_push_samples_rejected_total*, *ember_push_samples_expired_total*
	Samples that the backend took, would not take, or was not sent in time.

*ember_push_requests_total*, *ember_push_requests_failed_total*
	Requests to the backend, and those that failed.

*ember_http_connections*{listener}, *ember_http_connections_refused_total*{listener}
	Connections that are open, and those past the limit.

*ember_http_requests_total*{listener}, *ember_http_requests_unauthorized_total*{listener}
	All requests, and those without a valid token.

# LIMITS

[[ *What*
:< *Limit*
|  Sampling rate
:  1 to 999 Hz
|  One capture
:  1 hour
|  Captures at a time
:  16. A local one makes room by ending one from TCP early
|  Connections at a time
:  256 on the socket, and 256 on TCP
|  Request line and headers
:  16 KB
|  Time to send a request
:  10 s for a connection's first; on TCP, 2 minutes for each later one
|  A client that stops reading
:  Dropped after 30 s
|  A stack
:  1,024 frames, with names of up to 4 KB

# THE SERVICE

Under _emberd.service_ the daemon has its own _/tmp_, and can write only to
_/run/ember_ and beneath _/var/lib_, where it makes _/var/lib/ember_ again if that
is removed. For a *socket* or *data_dir* elsewhere, make the folder,
and add it with *systemctl edit emberd*:

```
[Service]
ReadWritePaths=/srv/ember
```

The unit also hides _/proc/kallsyms_. It binds that file to another path, and
names that in the environment variable *EMBER_KALLSYMS*.

# ENVIRONMENT

*EMBER_HOSTNAME*
	The name of the host in answers and pushes, for a daemon in a container. In a
	pod, it is the node whose pods are watched.

*EMBER_HOST_ROOT*
	Where a daemon in a container finds the host's files, for the names of pods and
	containers: _/proc/1/root_. The daemon also joins the cgroup namespace of that
	process.

*KUBERNETES_SERVICE_HOST*, *KUBERNETES_SERVICE_PORT*
	The API server, which is asked for the node's pods. The kubelet sets these.

# FILES

_/etc/ember/emberd.conf_
	The config.

_/run/ember/emberd.sock_
	The socket, with mode 0660 and the group *ember* where that exists. Whoever
	can use it sees the stacks of every process on the host.

_/var/lib/ember/history/_
	The history. To start afresh, stop the daemon and remove the whole folder.

# EXIT STATUS

0 after SIGTERM, 1 for a failure, and 2 for a wrong option or setting.

# SEE ALSO

*emberctl*(1), *emberd.conf*(5)
