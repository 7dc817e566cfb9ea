#include "runtime/runtime.h"

#include "base/text.h"

static const struct runtime *const runtimes[] = {&node_runtime, &python_runtime, &hotspot_runtime};

const struct runtime *runtime_owning(const char *path)
{
	for (size_t i = 0; i < ARRAY_LENGTH(runtimes); i++)
		if (runtimes[i]->owns_file && runtimes[i]->owns_file(text_basename(path)))
			return runtimes[i];
	return NULL;
}

void runtime_describe(const struct generated_code *code, struct code_description *ret)
{
	snprintf(ret->name, sizeof(ret->name), "%s", code->name);
	ret->file[0] = '\0';
	ret->rule = (struct unwind_rule){UNWIND_JIT};
	ret->role = ROLE_PLAIN;
	for (size_t i = 0; i < ARRAY_LENGTH(runtimes); i++)
		if (runtimes[i]->describe && runtimes[i]->describe(code, ret))
			return;
}

enum code_role runtime_classify(const char *function, struct unwind_rule *rule)
{
	enum code_role role = ROLE_PLAIN;

	for (size_t i = 0; i < ARRAY_LENGTH(runtimes) && !role; i++)
		if (runtimes[i]->classify)
			role = runtimes[i]->classify(function, rule);
	return role;
}

enum code_role runtime_classify_unnamed(const char *path, const struct unwind_rule *rule)
{
	const struct runtime *runtime = runtime_owning(path);
	bool has_unwind_data = rule->kind != UNWIND_NO_RULES && !(rule->flags & RULE_INFERRED);

	return runtime && runtime->embeds_code && !has_unwind_data ? ROLE_EMBEDDED : ROLE_PLAIN;
}

uint64_t runtime_frameless_return(const struct user_state *state)
{
	uint64_t address = 0;

	for (size_t i = 0; i < ARRAY_LENGTH(runtimes) && !address; i++)
		if (runtimes[i]->frameless_return)
			address = runtimes[i]->frameless_return(state);
	return address;
}
