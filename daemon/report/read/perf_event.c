#include "report/read/perf_event.h"

#include "base/text.h"

#define MODIFIERS "ukhpPGHSDIWebRX"

/* Cuts off the "ppp" of "cycles:ppp" or "cpu/cycles/ppp", and adds it to `modifiers`. */
static void cut_modifiers(char *name, struct buffer *modifiers)
{
	char *mark = strrchr(name, '/') ?: strrchr(name, ':');

	if (!mark || !consists_of(mark + 1 + (mark[1] == ':'), MODIFIERS))
		return;
	buffer_append(modifiers, mark + 1, strlen(mark + 1));
	mark[*mark == '/'] = '\0';
}

/* A hybrid CPU has a PMU for each kind of core, and perf opens the event on all of them. */
static char *without_pmu_and_terms(const char *name)
{
	if (MATCHES_ANY(name, "cpu/*/", "cpu_*/*/", "armv[0-9]*/*/", "apple_*/*/")) {
		const char *inner = strchr(name, '/') + 1;
		size_t length = strcspn(inner, ",/");
		/* Keep the PMU of a raw code (with '='), whose meaning depends on the core. */
		if (length > 0 && !memchr(inner, '=', length))
			return format_text("%.*s", (int)length, inner);
	} else if (MATCHES_ANY(name, "*/period=*/", "*/freq=*/", "*/call-graph=*/")) {
		return format_text("%.*s", (int)strcspn(name, "/"), name);
	}
	return copy_text(name);
}

struct perf_event_name perf_event_name(struct slice text)
{
	struct perf_event_name name = {.printed = format_text("%.*s", (int)text.length, text.text)};
	AUTO_BUFFER struct buffer modifiers = {0};

	cut_modifiers(name.printed, &modifiers);
	name.plain = without_pmu_and_terms(name.printed);
	cut_modifiers(name.plain, &modifiers);

	bool in_user = strchr(buffer_text(&modifiers), 'u');
	bool in_kernel = strchr(buffer_text(&modifiers), 'k');
	const char *mode = in_user == in_kernel ? "" : in_user ? ":u" : ":k";
	name.exact = format_text("%s%s", name.plain, mode);
	return name;
}

void perf_event_name_deinit(struct perf_event_name *name)
{
	free(name->plain);
	free(name->exact);
	free(name->printed);
}

void perf_event_set_type(struct profile_info *info, const char *plain, bool has_period)
{
	/* Without a period, rows just count samples, but a tracepoint's sample is one event. */
	if (!has_period && !strchr(plain, ':'))
		return;
	if (text_equal(plain, "cpu-clock") || text_equal(plain, "task-clock"))
		plain = "cpu";
	else if (text_equal(plain, "page-faults"))
		plain = "faults";
	else if (text_equal(plain, "offcpu-time"))
		plain = "offcpu";
	for (int type = 0; type < PROFILE_TYPE_COUNT; type++) {
		if (text_equal(plain, profile_types[type].name)) {
			info->type = type;
			info->unit = profile_types[type].unit;
			return;
		}
	}
	/* If the event has no name, say "events", so that its periods are not shown as samples. */
	plain = *plain ? plain : "events";
	text_clean(info->measure, sizeof(info->measure), plain, strlen(plain));
}
