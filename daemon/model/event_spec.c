#include "model/event_spec.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

const char *const event_source_names[EVENT_SOURCE_COUNT] = {
	"", "uprobe", "usdt", "tracepoint", "software", "hardware", "kprobe"};

enum event_source event_source_of(const char *text)
{
	for (int source = FROM_UPROBE; source < EVENT_SOURCE_COUNT; source++)
		if (text_starts_with(text, event_source_names[source]) &&
		    text[strlen(event_source_names[source])] == ':')
			return source;
	return FROM_NOWHERE;
}

/* The colon after PATH, or NULL. The "::" in a C++ or Rust name does not count. */
static const char *end_of_path(enum event_source source, const char *text)
{
	const char *colon = strchr(text, ':');

	if (!colon || (source != FROM_UPROBE && source != FROM_USDT))
		return NULL;
	if (text[0] == '/')
		return colon;
	return (source == FROM_USDT ? strchr(colon + 1, ':') != NULL : colon[1] != ':') ? colon
	                                                                                : NULL;
}

int event_pattern_parse(const char *text, struct event_spec *ret, struct error *error)
{
	*ret = (struct event_spec){event_source_of(text)};
	const char *rest = ret->source ? strchr(text, ':') + 1 : text;
	const char *colon = end_of_path(ret->source, rest);
	const char *name = colon ? colon + 1 : rest;

	if ((colon && colon - rest >= (int)sizeof(ret->path)) || strlen(name) >= sizeof(ret->name))
		return fail(error, -EINVAL,
		            "'%.60s...' is too long: give the file's name alone, or a wildcard",
		            text);
	memcpy(ret->path, rest, colon ? colon - rest : 0);
	snprintf(ret->name, sizeof(ret->name), "%s", *name ? name : "*");
	return 0;
}

static bool names_address(const char *name)
{
	const char *plus = strrchr(name, '+');

	return isdigit((unsigned char)name[0]) || (plus && isdigit((unsigned char)plus[1]));
}

static int parse_period(struct event_spec *spec, struct error *error)
{
	char *colon = strchr(spec->name, ':');
	int64_t period = 0;

	if (colon && colon[1] &&
	    (!parse_integer(colon + 1, &period) || period < 1 || period > INT32_MAX))
		return fail(error, -EINVAL,
		            "'%.40s' is not a period: give the events for each sample, as in "
		            "hardware:cycles:1000000",
		            colon + 1);
	if (colon)
		*colon = '\0';
	spec->period = period;
	return 0;
}

int event_spec_parse(const char *text, struct event_spec *ret, struct error *error)
{
	TRY(event_pattern_parse(text, ret, error));
	bool has_group = ret->source == FROM_USDT || ret->source == FROM_TRACEPOINT;

	if (ret->source == FROM_SOFTWARE || ret->source == FROM_HARDWARE)
		return parse_period(ret, error);
	if (!ret->source || text_ends_with(text, ":") || (has_group && !strchr(ret->name, ':')))
		return fail(error, -EINVAL,
		            "'%.200s' is not an event: write uprobe:[PATH:]FUNCTION, "
		            "usdt:[PATH:]PROVIDER:NAME, tracepoint:GROUP:NAME, kprobe:FUNCTION, "
		            "software:NAME or hardware:NAME",
		            text);
	if (!has_group && names_address(ret->name))
		return fail(error, -EINVAL,
		            "a probe at an address or an offset could corrupt the program: name a "
		            "function");
	return 0;
}

/* Tries a literal match first, since names hold brackets and stars. Go's "(*T)" is no wildcard. */
static bool matches(const char *pattern, const char *name)
{
	const char *receiver = strstr(pattern, ".(*");
	char escaped[sizeof(((struct event_spec *)0)->name) + 1];

	if (text_equal(pattern, name))
		return true;
	if (receiver && receiver[3] != ')') {
		snprintf(escaped, sizeof(escaped), "%.*s.(\\%s", (int)(receiver - pattern), pattern,
		         receiver + 2);
		pattern = escaped;
	}
	return fnmatch(pattern, name, 0) == 0;
}

bool event_spec_matches(const struct event_spec *spec, const char *group, const char *name)
{
	char whole[2 * sizeof(spec->name)];

	if (!group)
		return matches(spec->name, name);
	snprintf(whole, sizeof(whole), "%s:%s", group, name);
	return matches(spec->name, whole) ||
	       (!strchr(spec->name, ':') && matches(spec->name, name));
}
