#include "profile/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"
#include "profile/pattern_syntax.h"

/* CPU time for all the names of a query together. Only a name's time over CHEAP_MATCH counts. */
#define TIME_LIMIT (3 * SECOND)
#define NAME_TIME_LIMIT (200 * MILLISECOND)
#define CHEAP_MATCH (20 * MICROSECOND)
#define CALLOUTS_PER_CLOCK_READ 64

#define MAX_BACKTRACKS 5000 /* At each starting position. */
#define MAX_HEAP_KIB 1024
#define MAX_NESTING 2048
#define MAX_DFA_STATES ((size_t)2048)
#define DFA_WORKSPACE (MAX_DFA_STATES * 2 * 3) /* Two lists, with three ints for a state. */
#define CACHE_SLOTS 1024

/* A cache for short names: a few process and thread names recur in many label sets. */
struct cached_match {
	char name[16];
	bool is_set, matches;
};

/*
 * Backtracking is faster on everyday patterns, but exponential on some that POSIX matchers handle
 * easily, such as (a|aa)*b. When it hits its limit, PCRE2's single-pass DFA matcher takes over.
 */
struct matcher {
	pcre2_code *backtracking, *single_pass;
	pcre2_match_context *context;
	pcre2_match_data *data;
	int64_t time_limit, time_left, match_started;
	unsigned callouts;
	bool has_failed;
	struct cached_match cache[CACHE_SLOTS];
};

static void release_pattern(void *field)
{
	struct pattern *pattern = field;
	AUTO_FREE struct matcher *matcher = TAKE(pattern->matcher);

	free(TAKE(pattern->text));
	if (!matcher)
		return;
	pcre2_code_free(matcher->backtracking);
	pcre2_code_free(matcher->single_pass);
	pcre2_match_context_free(matcher->context);
	pcre2_match_data_free(matcher->data);
}

static int64_t cost_of_match(const struct matcher *matcher)
{
	int64_t time = clock_read(CLOCK_THREAD_CPUTIME_ID) - matcher->match_started;

	return MAX(time - CHEAP_MATCH, 0);
}

/* Called at each position in the name, so that a long name cannot outlast the limit. */
static int on_callout(pcre2_callout_block *block, void *context)
{
	struct matcher *matcher = context;

	if (++matcher->callouts % CALLOUTS_PER_CLOCK_READ)
		return 0;
	return cost_of_match(matcher) > matcher->time_left ? PCRE2_ERROR_CALLOUT : 0;
}

static pcre2_code *compile(const char *prefix, const char *translated, uint32_t flags)
{
	AUTO_FREE char *source = format_text("%s(?:%s)", prefix, translated);
	pcre2_compile_context *context = pcre2_compile_context_create(NULL);
	size_t offset;
	int code;

	pcre2_set_parens_nest_limit(context, MAX_NESTING);
	pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED,
	                                     flags | PCRE2_DOTALL, &code, &offset, context);
	pcre2_compile_context_free(context);
	return compiled;
}

static int set_pattern(struct pattern *pattern, const char *text, int64_t time_limit,
                       struct error *error)
{
	AUTO_BUFFER struct buffer translated = {0};

	release_pattern(pattern);
	TRY(pattern_translate(text, &translated, error));

	struct matcher *matcher = pattern->matcher = NEW(struct matcher);
	matcher->backtracking = compile("(?C)", buffer_text(&translated), 0);
	matcher->single_pass = compile("(?:(?C).)*", buffer_text(&translated),
	                               PCRE2_ANCHORED | PCRE2_NO_AUTO_POSSESS);
	if (!matcher->backtracking || !matcher->single_pass) {
		release_pattern(pattern);
		return fail(error, -EINVAL,
		            "the regular expression is too large: shorten it, and leave out large "
		            "repeat counts");
	}
	matcher->context = pcre2_match_context_create(NULL);
	matcher->data = pcre2_match_data_create(1, NULL);
	matcher->time_limit = matcher->time_left = time_limit;
	pcre2_set_heap_limit(matcher->context, MAX_HEAP_KIB);
	pcre2_set_callout(matcher->context, on_callout, matcher);
	pattern->text = copy_text(text);
	return 0;
}

static int read_pattern(const struct option_spec *spec, const char *text, void *field,
                        struct error *error)
{
	return set_pattern(field, text, TIME_LIMIT, error);
}

static int read_name_pattern(const struct option_spec *spec, const char *text, void *field,
                             struct error *error)
{
	return set_pattern(field, text, NAME_TIME_LIMIT, error);
}

const struct option_type option_pattern = {read_pattern, release_pattern};
const struct option_type option_name_pattern = {read_name_pattern, release_pattern};

static int run_pcre2(struct matcher *matcher, PCRE2_SPTR text, size_t length)
{
	pcre2_set_match_limit(matcher->context, MAX_BACKTRACKS);
	int result = pcre2_match(matcher->backtracking, text, length, 0, 0, matcher->data,
	                         matcher->context);
	if (result != PCRE2_ERROR_MATCHLIMIT && result != PCRE2_ERROR_HEAPLIMIT)
		return result;

	AUTO_FREE int *workspace = reallocate(NULL, DFA_WORKSPACE, sizeof(*workspace));
	pcre2_set_match_limit(matcher->context, UINT32_MAX);
	return pcre2_dfa_match(matcher->single_pass, text, length, 0, PCRE2_DFA_SHORTEST,
	                       matcher->data, matcher->context, workspace, DFA_WORKSPACE);
}

static bool match(struct matcher *matcher, const char *text, size_t length)
{
	matcher->callouts = 0;
	matcher->match_started = clock_read(CLOCK_THREAD_CPUTIME_ID);
	int result = run_pcre2(matcher, (PCRE2_SPTR)text, length);
	matcher->time_left -= cost_of_match(matcher);
	matcher->has_failed = result < PCRE2_ERROR_NOMATCH || matcher->time_left < 0;
	return result >= 0;
}

bool pattern_matches(const struct pattern *pattern, const char *text)
{
	struct matcher *matcher = pattern->matcher;

	if (!matcher || matcher->has_failed)
		return false;

	size_t length = strlen(text);
	if (length >= sizeof(matcher->cache->name))
		return match(matcher, text, length);

	struct cached_match *slot = &matcher->cache[XXH3_64bits(text, length) % CACHE_SLOTS];
	if (!slot->is_set || strcmp(slot->name, text) != 0) {
		memcpy(slot->name, text, length + 1);
		slot->matches = match(matcher, text, length);
		slot->is_set = !matcher->has_failed;
	}
	return slot->matches;
}

int pattern_check(const struct pattern *pattern, struct error *error)
{
	if (!pattern->matcher || !pattern->matcher->has_failed)
		return 0;
	return fail(error, -E2BIG,
	            "the regular expression '%.60s%s' is too costly to match: simplify it, with "
	            "fewer repeats and alternatives",
	            pattern->text, strlen(pattern->text) > 60 ? "..." : "");
}

int patterns_check(const struct option_group *group, const void *options, struct error *error)
{
	for (const struct option_spec *spec = group->specs; spec->name; spec++)
		if (spec->type->release == release_pattern)
			TRY(pattern_check((const void *)((const char *)options + spec->offset),
			                  error));
	return 0;
}

void pattern_reset(const struct pattern *pattern)
{
	if (!pattern->matcher)
		return;
	pattern->matcher->has_failed = false;
	pattern->matcher->time_left = pattern->matcher->time_limit;
}
