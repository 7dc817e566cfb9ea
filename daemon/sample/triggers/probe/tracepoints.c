/* tracepoint: events, which tracefs lists and describes. */
#include <fcntl.h>

#include "base/text.h"
#include "sample/bpf_loading.h"
#include "sample/triggers/probe/attachment.h"

#define LARGEST_FILE (16 * MIB)

int tracefs_read(const char *path, struct buffer *text, struct error *error)
{
	AUTO_CLOSE int folder = perf_open(&(struct perf_request){PERF_TRACEFS});
	AUTO_CLOSE int fd = folder < 0 ? -1 : openat(folder, path, O_RDONLY | O_CLOEXEC);
	int status = folder < 0 ? folder : fd < 0 ? -errno : 0;

	text->size = 0;
	status = status ?: buffer_read(text, fd, LARGEST_FILE);
	if (status < 0)
		return fail(
			error, status,
			"cannot read %s of tracefs (%s): mount that at /sys/kernel/tracing, on a "
			"kernel with CONFIG_FTRACE",
			path, strerror(-status));
	return 0;
}

/* Adds GROUP:NAME to `ret` for each tracepoint that matches. */
static int find_matches(const struct event_spec *spec, struct intern *ret, struct error *error)
{
	AUTO_BUFFER struct buffer text = {0};

	TRY(tracefs_read("available_events", &text, error));
	for (char *line, *rest = buffer_text(&text); (line = strsep(&rest, "\n"));) {
		char *colon = strchr(line, ':');
		if (!colon)
			continue;
		*colon = '\0';
		bool is_match = event_spec_matches(spec, line, colon + 1);
		*colon = ':';
		if (is_match)
			intern_add(ret, line, strlen(line));
	}
	return 0;
}

static long number_after(const char *text, const char *label)
{
	const char *at = strstr(text, label);

	return at ? strtol(at + strlen(label), NULL, 10) : 0;
}

/*
 * Finds a field in a tracepoint's format, by lines like "field:int sig; offset:8; size:4;
 * signed:1;". Only numbers can be weights.
 */
static int find_field(char *format, const char *event, const char *wanted, union probe_action *ret,
                      struct error *error)
{
	AUTO_BUFFER struct buffer others = {0};

	for (char *line; (line = strsep(&format, "\n"));) {
		char *layout = strchr(line, ';');
		if (!layout || !text_starts_with(line, "\tfield:"))
			continue;
		*layout++ = '\0';
		const char *name = (strrchr(line, ' ') ?: line) + 1;
		long size = number_after(layout, "size:");
		if (strchr(line, '[') || text_starts_with(name, "common_") || size > 8 ||
		    __builtin_popcountl(size) != 1)
			continue;
		*ret = (union probe_action){.number = number_after(layout, "offset:"),
		                            .value = PROBE_IN_CONTEXT,
		                            .size_shift = __builtin_ctzl(size),
		                            .is_signed = number_after(layout, "signed:") != 0};
		if (text_equal(name, wanted))
			return 0;
		buffer_append(&others, ", ", 2);
		buffer_append(&others, name, strlen(name));
	}
	return fail(error, -ENOENT, "%s has no number called '%s': choose from count%s", event,
	            wanted, buffer_text(&others));
}

/* The kernel attaches a program to a tracepoint only once, so a further capture needs a copy. */
static int attach_copy(struct attachment *attachment, const struct perf_request *request,
                       uint64_t cookie, struct bpf_object **copy)
{
	const struct trigger *trigger = attachment->trigger;

	if (!*copy) {
		TRY(bpf_open_copy(trigger->object, trigger->kind->object, trigger->kind->object_end,
		                  trigger->walks, copy));
		bpf_program__set_autoload(bpf_object__find_program_by_name(*copy, "ember_point"),
		                          true);
		TRY(bpf_load_object(*copy, trigger->walks));
	}
	return probes_attach(&attachment->in_kernel, perf_open(request),
	                     bpf_object__find_program_by_name(*copy, "ember_point"), cookie);
}

static int attach_one(struct attachment *attachment, const char *event, struct bpf_object **copy,
                      struct error *error)
{
	AUTO_FREE char *path = format_text("events/%s/format", event);
	AUTO_BUFFER struct buffer format = {0};
	union probe_action action = {.number = 1};

	*strchr(path, ':') = '/';
	TRY(tracefs_read(path, &format, error));
	struct perf_request request = {PERF_TRACEPOINT,
	                               .config = number_after(buffer_text(&format), "\nID:")};
	if (attachment->weight.weight != BY_COUNT)
		TRY(find_field(buffer_text(&format), event, attachment->weight.name, &action,
		               error));
	int status = probes_attach(&attachment->in_kernel, perf_open(&request),
	                           trigger_program(attachment->trigger, "ember_point"),
	                           attachment_cookie(attachment, action));
	if (status == -EEXIST)
		status = attach_copy(attachment, &request, attachment_cookie(attachment, action),
		                     copy);
	if (status < 0)
		return fail(error, status, "the kernel refused a probe on %s (%s): choose another",
		            event, strerror(-status));
	return 0;
}

int tracepoints_attach(struct attachment *attachment, struct error *error)
{
	AUTO_INTERN struct intern matches = {.holds_text = true};
	AUTO(bpf_object__close) struct bpf_object *copy = NULL;

	TRY(find_matches(attachment->spec, &matches, error));
	if (!matches.count || matches.count > MAX_EVENT_MATCHES)
		return fail(error, -ENOENT,
		            "'%s' matches %u tracepoints, and must match 1 to %d: see emberctl "
		            "probes 'tracepoint:*'",
		            attachment->spec->name, matches.count, MAX_EVENT_MATCHES);
	for (uint32_t id = 0; id < matches.count; id++)
		TRY(attach_one(attachment, intern_key(&matches, id), &copy, error));
	return 0;
}

int tracepoints_list(const struct event_spec *pattern, struct intern *listing, struct error *error)
{
	AUTO_INTERN struct intern matches = {.holds_text = true};

	TRY(find_matches(pattern, &matches, error));
	for (uint32_t id = 0; id < matches.count; id++)
		listing_add(listing, FROM_TRACEPOINT, intern_key(&matches, id));
	return 0;
}
