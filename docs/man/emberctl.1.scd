emberctl(1) "Ember" "Ember manual"

# NAME

emberctl - ask emberd where the time went, and work with saved profiles

# SYNOPSIS

*emberctl* [_option_]... _command_ [_argument_]...

# DESCRIPTION

Data goes to stdout. Progress, notes and the quality line go to stderr:

	5,874 samples in 30.0 s, 99.8% complete stacks, 99.1% named frames, 0 lost

If some samples lack the frames of their language, such as Lua's, it ends with
their share: *97.3% lack their runtime's frames*.

A duration is written like *250ms*, *90s*, *5m*, *1h30m* or *2d*; a bare number
is seconds. *emberctl* _command_ *--help* has examples.

# COMMANDS

## explain [_range_]

What was unusual in a range: CPU time, waiting, stalls, memory and events. It
gives at most five findings, the largest first, each with the command that shows
more. Without a start or a baseline, it finds the most unusual moments of the
last day, or of *--last*, and explains each in a line. Takes *RANGE* and *SELECT*.

*--baseline* _range_
	What to compare with, in one word. The default is as long a time just before.

*--json*
	Print JSON: see *JSON FIELDS*.

## status

Whether the daemon samples, how well, and at what cost.

*--json*
	Print JSON: see *JSON FIELDS*.

## dump [_range_]

A profile from the always-on history, by default of the last five minutes, up to
this very moment. Takes *RANGE*, *SELECT* and *OUTPUT*, and *--state*,
*--min-block* and *--max-block* as *capture* does. So do *timeline*, *render* and
*diff*.

*--type* _type_
	The kind of profile. The history has *cpu* (the default), *offcpu*, *lock*,
	*wall* and *rss*. *offcpu* leaves out idle threads, unless states are
	named or shown.

## capture [_seconds_] [-- _command_...]

Samples from now on, at a rate of its own, without disturbing the always-on
samples. Ctrl-C ends it early, and what was gathered is still written. The
same holds when all the processes or threads given by id have exited. Takes
*--type*, *SELECT* and *OUTPUT*.

A _command_ runs as the calling user once sampling is armed, and is profiled with
its descendants until it exits. With *-a* or a selection it only times the
capture. Without *-o* its stdout goes to stderr. If it fails, stderr says so, and
the profile is written all the same. If the capture ends first, the profile is
written, and the command is waited for.

*--seconds*, *--duration* _duration_
	Up to an hour. The default is 30 s, or with a command an hour.

*-F*, *--frequency* _hz_
	From 1 to 999. The default is 99.

*--jvm-perfmap*
	At the end, ask each sampled JVM of an unknown version to write its map, so that
	its methods have names. HotSpot 8 to 27 needs none. A command's JVMs are also asked while it runs. A JVM that is
	not listening yet is sent SIGQUIT, and only if it is ready for that. Over TCP
	this needs *remote.allow_probes*.

*--dotnet-perfmap*
	Likewise, have each sampled .NET process of an unknown version start a perf map,
	which it then writes until it exits. .NET 8 to 10 on x86-64 needs none.

*--min-block* _duration_, *--max-block* _duration_
	For the types *offcpu*, *wall* and *lock*: only waits of at least, or at most,
	this length. *--min-block* also applies to *syscall*, and to the latency of an
	*--event*.

*--state* _list_
	For the same types: only time in these states, separated by commas. With *!*
	before a name, all but that state. *threads* lists the states.

*--wakers*
	For the same types: after each wait's stack, a frame of two dashes, then the
	stack that ended the wait, upside down, and the name of its thread.

*--holders*
	For *lock*: charge each wait to the stack that held the lock, as that let go.
	*--by lock* groups by the lock.

*--syscall* _list_
	For *syscall* and *io*: only these system calls, separated by commas.

*--malloc*
	For *alloc* in a JVM, Node.js or Go: probe malloc instead of the runtime's heap.

*--event* _spec_
	Take stacks at this event, which implies *--type event*:
	*uprobe:*[_path_:]_function_, *usdt:*[_path_:]_provider_:_name_,
	*tracepoint:*_group_:_name_, *kprobe:*_function_, *software:*_name_[:_period_]
	or *hardware:*_name_[:_period_]. The first two need *--pid*, *--tid* or a
	command. In the first three a wildcard may match up to 128 places. It is for
	root, unless *allow_sensitive* is set in *emberd.conf*(5).

*--weight* _weight_
	What an event counts for: *count* (the default), *latency* in microseconds,
	*retval*, *arg0* to *arg5*, or a tracepoint's field.

*--until* _spec_
	Weigh each event by the time until its thread meets this one.

*--max-overhead* _percent_
	Take the probes off once they take more than this share of a thread's time.
	The default is 10%, and 100% is no limit.

*-a*, *--all*
	The whole host, for as long as the command runs.

*--exit-status*
	Exit as the command did, or with 128 plus its signal. The profile is still
	written.

*--standalone*
	Start a private daemon for this one capture. It needs root, reads no
	config, and leaves nothing behind.

## timeline [_range_]

How many CPUs were busy in each step of a range, and with what. The range is by
default the last five minutes. Takes *--type*, *RANGE* and *SELECT*.
The types of waiting count threads that were not idle, and *rss* resident bytes.

*--step* _duration_
	From 20ms, for up to 50,000 buckets. By default a round one, for about 40.
	It is raised where the history is coarser.

*--by* _key_
	Group by *comm* (the default), *pid*, *thread*, *unit*, *container*, *pod*,
	*namespace*, *workload*, *cgroup*, *service* or *state*.

*--focus* _regex_
	Count only the stacks with a matching frame.

*--limit* _n_
	How many of the busiest groups to name, up to 100. The default is 3.

*--json*
	Print JSON: see *JSON FIELDS*.

## stalls [_range_]

Single waits of 50 ms or more that were not idle, and runs that were far longer
than their thread's usual one, the longest first. A *+* marks one that had not
ended when it was last seen. Takes *RANGE* and *SELECT*.

*--min*, *--min-block* _duration_
	Only those of at least this length.

*--state* _list_
	Only these states; a long run's is *running*. Without it, threads that
	slept or listened all through the range are left out.

*--limit* _n_
	Up to 10,000. The default is 30, or 1,000 for JSON.

*--stacks*, *--json*
	Print each whole stack, leaf first; or print JSON: see *JSON FIELDS*.

## events [_range_]

OOM kills, crashes, and units and containers that started, in the order of time.
Takes *RANGE*, *SELECT*, *--stacks* and *--json*.

*--kind* _list_
	Only these of *oom_kill*, *crash*, *start* and *new_build*.

*--limit* _n_
	The latest 1,000 by default. Starts are left out first.

## render _file_...

Merges saved profiles: folded stacks; ember, pprof, speedscope and V8's files;
and the output of perf script, bpftrace and BCC. Other text is refused. *-* is
stdin. It needs no daemon. Takes *SELECT* and *OUTPUT*.

A _file_ may be an http:// or https:// URL, such as
_http://localhost:6060/debug/pprof/heap_. Different servers are asked at once,
and one server's URLs in turn. *--timeout* comes on top of the URL's _seconds_,
and *--ca-file*, *--cert-file* and *--key-file* apply. The daemon's token is never
sent; _user:password@_ before the host is.

*--sample-index* _name_
	Which value of a pprof file or profile of a speedscope file, by name or
	from 0; which event of perf; or which map of bpftrace.

*--symfs* _dir_
	A copy of the profiled machine's root folder, from which to name frames and
	to take lines. Only files with the same build id are used.

*--debug-dir* _dir_
	Debug files or unstripped binaries, by name or under _.build-id_. May be
	repeated.

*--debuginfod* _url_
	A server to fetch debug files from.

## diff _before_ _after_

Compares two profiles, each a file, a URL or a range in one word. The default is
a ranked table. It always states the change in the total, and the smallest change
that the samples could show. Takes *--type*, *--sample-index*, *SELECT* and
*OUTPUT*.

*--normalize* run|duration|total|none
	How _before_ is scaled. The default is per run if both sides are whole runs
	of a command, and otherwise by duration, where that is known.

*--fail-above* _percent_
	Exit with 4 if the total, or what the filters keep, grew by more than this,
	beyond sampling noise.

## top

The hottest functions and processes, live. Without a terminal it prints one
table. Takes *--type*, *--sort*, *--limit*, *-U*, *-K* and *SELECT*.

*--last* _duration_
	How much of the past is summed. The default is 10 s.

*-d*, *--interval* _duration_
	The time between updates. The default is 2 s.

*q* quits, *p* or Space pauses, *s* changes the order, */* narrows the functions
and *c* the processes, Up and Down pick one process, PgUp and PgDn scroll, *u* and
*k* show only user or kernel frames, and Esc clears the pick and the text.

## threads [_range_]

The share of each thread's time in nine states: *user*, *kernel*, *runnable*,
*swapping*, *disk*, *network*, *sleeping*, *lock* and *idle* (waiting for work).
*throttled* is the part of runnable that a cgroup's CPU limit caused. Takes
*SELECT*. With a *RANGE* it answers from the history, and otherwise it watches.

*--seconds*, *--duration* _duration_
	How long to watch. The default is 5 s.

*--interval* _duration_
	Print a report for each interval, until Ctrl-C or until *--seconds* is covered.

*--stacks*
	Instead, print every thread's stack now, leaf first, with equal ones grouped.
	No process is stopped.

*--json*
	Print JSON: see *JSON FIELDS*.

## probes [_pattern_]

Lists what *capture --event* can name: the kernel's events, or those of a
process. The _pattern_ is an event or a name, with the wildcards of a shell. It
takes the same rights as *--event*.

*-p*, *--pid* _pid_
	The functions and USDT probes of this process.

*--json*
	Print JSON, with the lists *probes* and *notes*.

## doctor [_range_]

Says why stacks or names are missing, and how to fix each. It first checks the
kernel, its settings and the daemon; with no daemon, it checks the caller's own
rights instead. The kernel is checked only for a daemon on this host. It then
lists each binary with cut stacks or unnamed frames, and each runtime whose own
frames are missing, ranked by the samples affected. Takes *RANGE* and *SELECT*,
and exits 0 whatever it finds.

*--limit* _n_
	Print at most this many findings (10).

*--json*
	Print JSON, with up to 200 findings.

## web [_file_]... [--port _port_] [SELECT]

Serves the viewer for one daemon, local or remote, on 127.0.0.1 until Ctrl-C.
It prints a URL that holds a secret token. A selector sets the filters that the
page opens with.

With files or URLs, in any format that *render* reads, it shows those and needs no
daemon. It then takes the options of *render* for reading and naming, and a
selector applies as the files are read.

*--port* _port_
	Listen on this port. The default is any free one.

## relay

Joins stdin and stdout to the local daemon's socket. *--host ssh://*_host_ runs
it on _host_.

# EVENT TYPES

Besides time, *capture --type* records these events. They need the bpf sampler.
All but *spawn* are sampled by size, without bias, at up to ten times
*--frequency* on each CPU.

*alloc*
	Bytes allocated through the malloc family of glibc, musl, jemalloc or tcmalloc;
	with *--value count*, calls. Probes slow the target, so it must be named by
	*--pid*, *--tid* or a command. In a JVM, Node.js or Go it is the runtime's heap
	instead. Over TCP this needs *remote.allow_probes*.

*inuse*
	The same, for what was allocated during the capture and not freed by its end.
	It costs the target several times as much. For Go it is the whole live heap,
	from the runtime's own records, if the program keeps them.

*goroutine*
	The mean number of goroutines, by stack and wait reason; with *--value time*,
	their time. They are read a fifth as often as *--frequency* says, and the
	program is not stopped.

*rss*
	Bytes that became resident and still are, by the stack that first touched
	them. It needs no probes, and covers mmap and every runtime's heap.

*syscall*
	Microseconds in system calls, with the call's name as the last frame.
	*--format top* gives exact calls, errors, and total, mean and longest time.

*io*
	Bytes of reads, writes, sends and receives, with the call's name and then the
	file or the peer as the last frames. *--by file* groups by that. With
	*--value time* it captures *io-time*.

*io-time*
	Microseconds in those calls, and in syncs.

*faults*
	Page faults. A major one ends in the frame [major fault].

*spawn*
	Threads and processes created. *--format top* gives exact counts of these and of
	the programs executed, by parent. Arguments are not recorded.

*event*
	Whatever *--event* names, by its *--weight*. *--format hist* is exact.

Exact counts are kept in an ember file, merge, and are split by *--by*. With a
filter on stacks, *top* is the usual table of functions.

# GLOBAL OPTIONS

These may also follow the command.

*--socket* _path_
	The local socket. The default is _/run/ember/emberd.sock_.

*--host* _url_
	*https://*_host_[:_port_], *http://*_host_[:_port_], or
	*ssh://*[_user_@]_host_[:_port_][/_socket_]. A bare name means https, and
	the port of http and https is 7499 unless given. Repeat it, or separate
	hosts with commas, to ask up to 256 in parallel and merge the answers.

*--hosts-file* _file_
	Hosts, one on each line. *#* starts a comment.

*--token-file* _file_
	The token for http and https: the file's first line that is no comment.

*--ca-file* _file_
	Trust this authority instead of the system's.

*--cert-file* _file_, *--key-file* _file_
	A client certificate and its key, as PEM.

*--timeout* _duration_
	Give up on a host that takes longer to answer a request. The length of a
	capture does not count. The default is one minute.

*-q*, *--quiet*
	Print only data, warnings and errors.

*-h*, *--help*; *-V*, *--version*
	Show the help, or the version.

# RANGE

A time is *now*, *-10m*, *14:05*[*:30*] (its latest past occurrence),
*2026-12-25 14:05*, RFC 3339, or Unix seconds, in the client's zone. A range is
half-open. It is resolved once for all hosts, and echoed on stderr.

*--last* _duration_
	This long, up to now or to *--to*.

*--from*, *--since* _time_; *--to*, *--until* _time_
	The start, and the end, which is now by default.

*--range* _range_
	In one word: *13:00..13:30*, *-2h..-1h* or *14:05+10m*.

*--align*
	Move back to the last whole interval of the range's length, counted from
	the Unix epoch, so that a cron job's windows neither overlap nor leave gaps.

# SELECT

All that are given must hold. Ids are those of the daemon's pid namespace.

*-p*, *--pid* _list_; *-t*, *--tid* _list_; *-C*, *--cpu* _list_
	These processes, threads or CPUs, written like *0,4-7*.

*--children*
	With *--pid*: also their descendants, to the fourth generation, such as a server's workers.
	*--type alloc* and *inuse* take those that are running when the capture starts.

*--comm* _regex_; *--thread* _regex_
	Processes or threads whose name matches a POSIX extended regular
	expression, anywhere. A process also matches by the file name of its
	executable, so *--comm node* finds one that calls itself *MainThread*.

*--unit* _name_
	A systemd unit; *.service* is optional.

*--container* _name_; *--pod* _name_
	A container or a Kubernetes pod, by its name or the start of its id.

*--namespace* _name_
	The pods of a Kubernetes namespace.

*--cgroup* _path_
	A cgroup and its descendants.

*--service* _name_
	A service, as *--by service* lists them: what a process or its pod declares, or
	else its workload, container, unit or name, without a replica's number.

*--label* _key_=_value_
	Samples with this pprof label of Go's, or this attribute in OpenTelemetry's
	thread context. May be repeated. The history has only the keys in
	*sampling.history_labels*.

*--trace* _id_
	One request, by its trace id in hex or its traceparent. Without a range, the
	last two hours are searched.

# OUTPUT

*-o*, *--output* _file_
	Instead of stdout. The file is checked before any wait, and appears whole or
	not at all. Its ending implies the format. *{host}* in it gives each host a
	file of its own. A binary format is never written to a terminal.

*--format* _format_
	*folded* (the default; .folded, .txt), *svg*, *pprof* (.pprof, .pb.gz,
	.prof), *speedscope* (.speedscope.json), *json*, *dot*, *top*, *perf-script*,
	*otlp* (.otlp; OpenTelemetry profiles),
	*hist* (the distribution of events' sizes or times),
	*groups* (totals by the *--by* keys), *tree* (the processes of a command),
	*trace* (.trace.json; threads over time, for Perfetto, by default of the type
	*wall*), or *ember*, which loses nothing.

*--json*
	With *--format hist*, print JSON: see *JSON FIELDS*.

*--by* _key_[,_key_]
	The root frames: comm (the default), exe, pid, thread, tid, unit, container,
	pod, namespace, workload, service, cgroup, cpu, host, state,
	block (the length of a wait),
	file (of *io*), lock (with *--holders*),
	label:_key_ (a program's own label, or trace_id) or none.

*--value* samples|time|bytes|count
	What the numbers stand for.

*--annotate*
	Mark frames: \_[k] kernel, \_[j] JIT or interpreted, \_[i] inlined.

*--lines*
	Show source lines and inlined functions.

*--inline*
	Show inlined functions from debug data, without lines. Go's are always shown.

*-U*, *--user-only*; *-K*, *--kernel-only*
	Leave out the kernel's frames, or the user's.

*--focus* _regex_; *--ignore* _regex_
	Keep only, or drop, the stacks with a matching frame.

*--hide* _regex_; *--show-from* _regex_
	Take matching frames out of their stacks, or start stacks at the first match.

*--limit* _n_; *--sort* flat|cum|name
	At most this many functions or stacks, 0 for all; and the order of a table.

*--all-frames*
	In a table of waiting time, keep the frames of libraries and the kernel. By
	default a wait is charged to the program's last own frame.

*--peek* _regex_
	Show the callers and callees of these functions.

*--list* _regex_; *--source-path* _dir_[:_dir_]
	Show the source lines of these functions, and where to look for the sources.

*--title* _text_; *--width* _pixels_
	The heading of a graph or table, and the width of a flame graph.

*--reverse*; *--inverted*
	Merge stacks from their leaves; draw a flame graph downwards.

*--summary* _file_
	Write the quality line as JSON, also if hosts failed: see *JSON FIELDS*.

*--fail-empty*
	Exit with 1 if no sample matched.

# JSON FIELDS

Times are Unix seconds. With several hosts or *--hosts-file*, *--json* prints an
array, in which each object also has *host*, or only *host* and *error*.

## Counts, in status and in a summary

*samples*, *samples_lost*
	Samples that were kept, and those that were lost on top of them.

*samples_lost_host_wide*
	Of the lost, those that may or may not have been the selection's. They are
	no part of its stacks or its total.

*stacks_complete*, *stacks_truncated*
	Samples whose user stack reached its root, and those where it was cut. The
	other samples had no user stack.

*frames_named*, *frames_unnamed*
	Frames with and without a name.

*samples_missing_frames*
	Samples that lack frames of their runtime: they ran in an interpreter whose
	frames were not read, or in generated code that has no name or no callers.

*lost_reasons*, *truncated_reasons*, *unnamed_reasons*, *missing_reasons*
	Objects with a count for each reason that occurred.

## status --json

The counts are of the always-on samples, since the daemon started.

*version*, *hostname*, *uptime_seconds*
	Of the daemon.

*clock*
	The host's *time* in Unix seconds, its *zone*, and that zone's
	*utc_offset_seconds*.

*sampling*
	False if the collector did not answer within 5 s.

*sampler*, *sampler_reason*
	bpf or perf, and why.

*frequency*, *frequency_asked*, *cpus*
	The rate in force, the rate in the config, and the CPUs that are sampled.

*recorder*
	Its parts *waits*, *runs*, *memory* and *events*. Each is *on*, or has a
	*reason*; and is *backed_off* while its hook is over its budget.

*processes*, *files*, *kernel_symbols*
	How many are tracked. The last is 0 while they are hidden or not yet read.

*kubernetes*
	Only in a pod: whether the watch of the node's pods is *working*, and if not,
	the *error*.

*problem_files*
	Up to 32 files that have cost their own names in the last 10 minutes, each
	with its *path* and a *reason*: _stalled_ (its file system does not answer),
	_too_slow_ (it takes too much CPU time) or _corrupt_. A process whose own
	state or JIT map cannot be read is listed as its folder in /proc.

*process_records_lost*
	The kernel's records of mmap, exec, fork and exit that were lost.

*captures*, *captures_started*
	Captures that are running, and all that were started.

*cpu_seconds*, *cpu_percent*
	The daemon's CPU time, and that as a share of the whole machine.

*memory_bytes*, *kernel_memory_bytes*
	The daemon's proportional set size, and the kernel's rings and maps.

*memory*
	*used_bytes* is those two together, with mapped rings counted once, and
	*ceiling_bytes* is *max_memory* in [daemon], or null. *cache_evictions*,
	*samples_hurried*, *captures_coarsened*, *answers_coarsened* and
	*answers_refused* count what was given up to keep to it.

*steal_seconds*, *steal_percent*
	CPU time that a hypervisor took, and that as a share of all busy time.

*listeners*
	*local*, and *tcp* if it is on, each with *connections*,
	*connections_refused*, *requests* and *requests_unauthorized*.

*history*
	*storage* is disk or memory. *from* and *to* span what is held; it is exact
	since *exact_from*, and kept to 10 s since *fine_from*. *bytes* is its size,
	*max_bytes* and *max_age_seconds* its limits. *samples_unsaved* wait for the
	disk, and *samples_dropped* waited too long. *damaged* counts what could not
	be read. *saving* is false while saves fail, and *error* then says why.

*push*
	Null while it is off. *url* and *protocol* are the backend's. *working* is false
	if the last request failed, and *error* then says why. *lag_seconds* is the age of the
	oldest sample that is still to go. *samples_sent*, *samples_rejected*,
	*samples_expired*, *requests* and *requests_failed* count since the start.

*destinations*
	The same for each named destination, under its name.

## timeline --json

*type*, *by*, *from*, *to*
	What was asked for.

*step_seconds*, *resolution_seconds*
	The step in force, and the coarsest times in the range.

*seconds*, *top*
	All CPU time, and the busiest groups. Each has a *name*, its *seconds*, and
	a *pid* if it has just one. For *rss*, *bytes* stands in for *seconds*
	throughout, and is the mean resident size.

*lost_host_wide_seconds*
	Time that was lost, and may or may not have been the selection's. It is no
	part of *seconds*. A bucket has it where it is not 0.

*gaps*, *notes*
	The *from* and *to* of each span without samples, and remarks in words.

*buckets*
	Each has its *time*, a multiple of the step; *sampled_seconds*, for which
	sampling ran in it; *samples* and *seconds*; and in *top* its own busiest
	groups and those of the whole range.

## explain --json

*findings*
	The largest first, and empty if nothing was unusual. Each has a *kind* (*cpu*,
	*wait*, *runnable*, *throttled*, *stall*, *memory* or *event*), a *summary*,
	a *command*, the *size* that it is ranked by, and *comm*; and where there is
	one, a *function*, *unit*, *container*, *namespace*, *service*, *pid*, the
	*state* of a wait and the kind of *event*. In a search it also has *from*, *to* and the same as one
	word in *range*.

*from*, *to*, *baseline*, *step_seconds*
	The range, and the baseline's *from* and *to*; or the step of a search.

*smallest_change*
	For a range: the rise in *cpu_seconds* and in *waiting_seconds* that would
	have been a finding in any program.

*summary*, *notes*
	A sentence if there is no finding, and remarks for the user.

## stalls --json, events --json

*from*, *to*, *recorded_seconds*
	The range, and for how much of it the recorder ran.

*found*, *missed_host_wide*, *notes*
	How many there are before *--limit*; how many came too fast to be kept, of
	any process; and remarks for the user.

*stalls*, *events*
	Each has *time*, *pid*, *tid*, *comm*, *thread*, and where known *unit*,
	*container*, *container_name*, *pod_name* and *namespace*; *stack*, the root first; and *where*, its last own frames, leaf
	first.

*trace_id*
	Of a wait, where the program had set one.

*seconds*, *state*, *ended*
	Of a stall, which began at *time*.

*kind*, *signal*, *resident_bytes*, *path*, *build_id*, *earlier_build_id*
	Of an event, where they apply.

## threads --json

*from*, *seconds*
	When the threads were watched, and for how long.

*samples_lost*, *notes*
	What was missed, and remarks for the user.

*threads*
	For each: *pid*, *tid*, *comm*, *thread*; *seconds*, the time accounted for;
	*percent*, an object with the share of each state; and *throttled_percent*.

*stacks*
	With *--stacks*, in place of *threads*. For each: *state*; *frames*, leaf first;
	and *threads*, each with *pid*, *tid*, *comm* and *thread*.

## doctor --json

*checks*
	Each has a *name*, a *status* (*ok*, *warning* or *problem*), a *detail*
	and, unless it is ok, a *fix*.

*quality*, *summary*
	The counts for the range, and the same as one line.

*findings*
	Each has a *problem* (*truncated*, *unnamed*, *missing*, *lost* or *advice*)
	and its *reason*; the *binary* and its *build_id*, where a file is to blame;
	the *runtime*, where a known one is; the
	*comm* and *pid* of one process that it happened in; the *samples*
	affected and their *share* of all; and *why* and *fix* in words. Where a
	debug file is wanted, *package* and *command* tell how to install it, if that
	is known.

## --summary

The counts, summed over all hosts, and:

*seconds*
	The longest time that any host covered.

*hosts*
	For each: *host*, and *error* or null. One that answered also has the counts,
	*from* and *to* (the range asked for), *seconds* and *covered* (how long and
	when it really sampled, as pairs of times), and *notes*.

## --format hist --json

*unit*, *exact*
	The unit of all sizes, and whether every event was counted or only samples.

*count*, *sum*, *p50*, *p99*, *max*
	How many events there were, and their sizes.

*buckets*
	Those that are not empty, eight to each doubling. Each has *low*, *high*
	(which it excludes), *mean* and *count*.

*groups*
	With *--by*: for each, its *name* and the fields from *count* to *buckets*.

## --format json

*version*, *type*, *title*, *unit*
	Of the format, which is 1; as *--type*; a heading; and the unit of the values.

*total*, *total_unfiltered*, *frequency*
	The sum of the values, the same before filters, and the stated rate or null.

*range*, *coverage*, *duration_seconds*
	What was asked for and when sampling really ran, each span with *start* and
	*end*; and for how long.

*quality*, *notes*
	The counts, before filters; and sentences for the user.

*frames*
	Each has *name* and *kind*, and where known *module*, *file* and *line*.

*stacks*, *values*
	Arrays of indices into *frames*, the root first; and a number for each.

*runs*
	How many whole runs of a command it holds, or null.

*total_change*
	In a diff: the totals as compared, *before* and *after*; their *relative*
	change, and whether it is *significant*; and, allowing only for the sampling
	rate, *unscaled_before* and *unscaled_relative*.

*smallest_change*, *summary*
	In a diff: the least growth that would be significant in the *total* and in
	a new *function*, also as the fractions *total_relative* and
	*function_relative*; and both of these fields as sentences.

*before*, *before_values*, *normalize*, *scale*
	In a diff: the earlier side's fields from *total* to *runs*, its scaled
	value for each stack, and how and by what factor it was scaled.

*significant_boxes*
	In a diff: the flame graph's boxes that changed by more than noise, each as
	the index of its first stack and its depth from 0.

*changes*
	In a diff: the ranked functions, each with *name*, *flat_before*,
	*flat_after*, *cum_before*, *cum_after* and *significant*.

# ENVIRONMENT

*EMBER_SOCKET*, *EMBER_HOST*
	Stand in for *--socket* and *--host* if no option names a daemon. If both
	are set, *EMBER_HOST* wins.

*EMBER_TOKEN*
	The token, unless *--token-file* is given.

# EXIT STATUS

[[ 0
:< Done, also when nothing matched
|  1
:  Failed
|  2
:  Wrong usage
|  3
:  Some hosts failed; the others' data was written
|  4
:  *diff --fail-above* found growth

# EXAMPLES

```
emberctl explain 03:12+2m
emberctl dump --last 10m -o flame.svg
emberctl capture 30 -p 1234 --format top
emberctl capture -o build.svg -- make -j8
emberctl diff 13:00..13:30 14:00..14:30 --unit api
emberctl --host ssh://web1 --host ssh://web2 dump --by host
```

# SEE ALSO

*emberd*(8), *emberd.conf*(5)
