#include "runtime/recognition.h"

#include <fnmatch.h>

#include "base/text.h"
#include "binary/code/callees.h"

/* Every new frame is tried against every list, so check the literal prefix before fnmatch(). */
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

struct interpreter_file runtime_identify(uint8_t runtime, struct binary *binary, uint64_t shift)
{
	struct interpreter_file file = {{.runtime = runtime}, .code_shift = shift};
	struct elf_range block = binary_segment(binary, PT_TLS);

	/* With `read_slots` all is reached from the stack, so the file need not be located. */
	if (!runtimes[runtime]->read_slots)
		file.layout.dynamic = binary_segment(binary, PT_DYNAMIC).start;
	file.layout.thread_local_size = MIN(block.end - block.start, UINT16_MAX);
	file.has_interpreter = runtimes[runtime]->identify(binary, &file);
	return file;
}

struct elf_addr runtime_note_loop(struct binary *binary, struct elf_addr loop, const char *name,
                                  struct interpreter_file *file)
{
	struct callees callees = binary_callees(binary, loop);
	struct found_function *next = &file->functions[file->functions[0].name ? 2 : 0];

	next[0] = (struct found_function){loop, name};
	next[1] = (struct found_function){callees.cold_part, name};
	if (callees.computed_jump.v && !file->loop_rule.kind)
		file->loop_rule = binary_rule(binary, callees.computed_jump);
	return callees.largest;
}

const char *runtime_found_function(struct binary *binary, const struct interpreter_file *file,
                                   struct elf_addr at)
{
	struct elf_addr start = {file->functions[0].name ? binary_function_start(binary, at).v : 0};

	for (size_t i = 0; start.v && i < ARRAY_LENGTH(file->functions); i++)
		if (file->functions[i].start.v == start.v)
			return file->functions[i].name;
	return NULL;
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
	/* A runtime linked into another program. If several match, the first is the original. */
	for (size_t number = 1; number < RUNTIME_COUNT; number++)
		if (sign_of(runtimes[number], function))
			return (struct runtime_frame){number, sign_of(runtimes[number], function)};
	return (struct runtime_frame){0};
}
