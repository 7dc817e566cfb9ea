#include "runtime/runtime.h"

#include "runtime/languages.h"

/* With no members for a language that has no reader. */
static const struct runtime *runtime_of(size_t language)
{
	static const struct runtime none;

	return languages[language].runtime ?: &none;
}

void runtime_describe(const struct generated_code *code, struct code_description *ret)
{
	snprintf(ret->name, sizeof(ret->name), "%s", code->name);
	ret->file[0] = '\0';
	ret->rule = (struct unwind_rule){UNWIND_JIT};
	ret->role = ROLE_PLAIN;
	ret->is_interpreter = false;
	for (size_t i = 0; i < language_count; i++)
		if (runtime_of(i)->describe && runtime_of(i)->describe(code, ret))
			return;
}

enum code_role runtime_classify(const char *function, struct unwind_rule *rule)
{
	enum code_role role = ROLE_PLAIN;

	for (size_t i = 0; i < language_count && !role; i++)
		if (runtime_of(i)->classify)
			role = runtime_of(i)->classify(function, rule);
	return role;
}

enum code_role runtime_classify_unnamed(const char *path, const struct unwind_rule *rule)
{
	const struct runtime *runtime = runtime_of(language_owning(path));
	bool has_unwind_data = rule->kind != UNWIND_NO_RULES && !(rule->flags & RULE_INFERRED);

	return runtime->embeds_code && !has_unwind_data ? ROLE_EMBEDDED : ROLE_PLAIN;
}

uint64_t runtime_frameless_return(const struct user_state *state)
{
	uint64_t address = 0;

	for (size_t i = 0; i < language_count && !address; i++)
		if (runtime_of(i)->frameless_return)
			address = runtime_of(i)->frameless_return(state);
	return address;
}
