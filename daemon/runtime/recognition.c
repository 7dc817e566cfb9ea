#include "runtime/recognition.h"

#include <fnmatch.h>

#include "base/text.h"

/* Every new frame is tried against every list, so a pattern's plain start rules most of them out.
 */
static bool is_listed(const char *patterns, const char *name)
{
	char pattern[64];

	for (const char *at = patterns; at && *at; at += *at == ' ') {
		const char *start = at;
		while (*at && *at != ' ' && *at == name[at - start])
			at++;
		bool may_fit = *at == '*' || *at == '[' || !name[at - start];
		at = strchrnul(at, ' ');
		if (!may_fit)
			continue;
		snprintf(pattern, sizeof(pattern), "%.*s", (int)(at - start), start);
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	}
	return false;
}

uint8_t runtime_owning(const char *path)
{
	const char *name = text_basename(path);

	for (size_t number = 1; number < RUNTIME_COUNT; number++)
		if (is_listed(runtimes[number]->files, name))
			return number;
	return RUNTIME_NONE;
}

struct runtime_code runtime_classify(const char *function, struct unwind_rule *rule)
{
	for (size_t number = 1; number < RUNTIME_COUNT; number++) {
		const struct runtime *runtime = runtimes[number];
		enum code_role role = runtime->classify ? runtime->classify(function, rule) : 0;
		if (!role && runtime->summarise && is_listed(runtime->loops, function))
			role = ROLE_INTERPRETER;
		if (role)
			return (struct runtime_code){number, role};
	}
	return (struct runtime_code){0};
}

struct runtime_code runtime_classify_unnamed(const char *path, const struct unwind_rule *rule)
{
	uint8_t owner = runtime_owning(path);
	bool has_unwind_data = rule->kind != UNWIND_NO_RULES && !(rule->flags & RULE_INFERRED);

	if (runtimes[owner]->embeds_code && !has_unwind_data)
		return (struct runtime_code){owner, ROLE_EMBEDDED};
	return (struct runtime_code){0};
}

static enum runtime_sign sign_of(const struct runtime *runtime, const char *function)
{
	if (is_listed(runtime->loops, function))
		return SIGN_LOOP;
	return is_listed(runtime->entries, function) ? SIGN_ENTRY : SIGN_NONE;
}

struct runtime_frame runtime_of_frame(const char *function, const char *path)
{
	uint8_t owner = runtime_owning(path);
	const struct runtime *runtime = runtimes[owner];
	enum runtime_sign sign =
		is_listed(runtime->own_loops, function) ? SIGN_LOOP : sign_of(runtime, function);

	if (sign || runtime->gap == GAP_RUNTIME_UNSUPPORTED)
		return (struct runtime_frame){owner, sign ?: SIGN_FILE};
	/* Linked into another program. Of two that share functions, the first is the original. */
	for (size_t number = 1; number < RUNTIME_COUNT; number++)
		if (sign_of(runtimes[number], function))
			return (struct runtime_frame){number, sign_of(runtimes[number], function)};
	return (struct runtime_frame){0};
}
