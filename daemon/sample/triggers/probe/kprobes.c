/* kprobe: events. A kernel that has no kprobes may have fentry, which takes longer to load. */
#include "ember/runtime_table.h"
#include "sample/bpf_loading.h"
#include "sample/triggers/probe/attachment.h"

static bool has_kprobes(void)
{
	return access("/sys/bus/event_source/devices/kprobe", F_OK) == 0;
}

static int attach_kprobe(struct attachment *attachment, union probe_action action)
{
	static const int arguments[] = {C_ARGUMENT_OFFSETS};
	struct perf_request request = {action.ends ? PERF_KRETPROBE : PERF_KPROBE};

	if (action.value == PROBE_ARGUMENT || action.value == PROBE_RESULT) {
		action.number = action.ends ? RESULT_OFFSET : arguments[action.number];
		action.value = PROBE_IN_CONTEXT;
	}
	memcpy(request.function, attachment->spec->name, sizeof(request.function) - 1);
	return probes_attach(&attachment->in_kernel, perf_open(&request),
	                     trigger_program(attachment->trigger, "ember_probe"),
	                     attachment_cookie(attachment, action));
}

/* An fentry program is verified for one kernel function, so each function needs its own copy. */
static int attach_fentry(struct attachment *attachment, union probe_action action)
{
	const struct trigger *trigger = attachment->trigger;
	struct walk_choice walks = {RUNTIMES_WITH_BPF & ~trigger->walks.refused};
	AUTO(bpf_object__close) struct bpf_object *copy = NULL;
	LIBBPF_OPTS(bpf_trace_opts, options, .cookie = attachment_cookie(attachment, action));

	TRY(bpf_open_copy(trigger->object, trigger->kind->object, trigger->kind->object_end, walks,
	                  &copy));
	struct bpf_program *program = bpf_object__find_program_by_name(
		copy, action.ends ? "ember_fexit" : "ember_fentry");
	bpf_program__set_autoload(program, true);
	TRY(bpf_program__set_attach_target(program, 0, attachment->spec->name));
	TRY(bpf_load_object(copy, walks));
	return probes_keep(&attachment->in_kernel,
	                   bpf_program__attach_trace_opts(program, &options));
}

static int attach(struct attachment *attachment, union probe_action action, struct error *error)
{
	int status = (has_kprobes() ? attach_kprobe : attach_fentry)(attachment, action);

	if (status == -ENOENT || status == -ESRCH)
		return fail(error, -ENOENT,
		            "the kernel has no function '%s': give one whole name from emberctl "
		            "probes 'kprobe:*'",
		            attachment->spec->name);
	if (status < 0)
		return fail(error, status, "the kernel %s %s (%s): use a tracepoint",
		            has_kprobes() ? "refused a kprobe on"
		                          : "has no kprobes, and refused fentry on",
		            attachment->spec->name, strerror(-status));
	return 0;
}

int kprobes_attach(struct attachment *attachment, struct error *error)
{
	enum event_weight weight = attachment->weight.weight;
	union probe_action action = {.number = 1, .size_shift = 3};

	if (weight == BY_LATENCY || weight == BY_RESULT) {
		action.value = weight == BY_LATENCY ? PROBE_LATENCY : PROBE_RESULT;
		action.pairing = PAIRED_BY_THREAD;
		action.ends = true;
		TRY(attach(attachment, action, error));
		action = (union probe_action){.pairing = PAIRED_BY_THREAD, .begins = true};
	} else if (weight != BY_COUNT) {
		action.value = PROBE_ARGUMENT;
		action.number = weight - BY_ARGUMENT;
	}
	return attach(attachment, action, error);
}

int kprobes_list(const struct event_spec *pattern, struct intern *listing, struct error *error)
{
	AUTO_BUFFER struct buffer text = {0};

	int status = tracefs_read("available_filter_functions", &text, error);
	if (status == -EPERM)
		return fail(error, status,
		            "the kernel does not let its functions be traced: use a tracepoint");
	TRY(status);
	for (char *line, *rest = buffer_text(&text); (line = strsep(&rest, "\n"));) {
		line[strcspn(line, " ")] = '\0'; /* A module's name may follow. */
		if (*line && !strstr(line, "__ftrace_invalid") &&
		    event_spec_matches(pattern, NULL, line))
			listing_add(listing, FROM_KPROBE, line);
	}
	return 0;
}
