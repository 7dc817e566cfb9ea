#include "runtime/runtime.h"

#include "runtime/recognition.h"

#define POINT_AT_RUNTIME(name) &name##_runtime,

static const struct runtime none;

const struct runtime *const runtimes[] = {&none, RUNTIMES(POINT_AT_RUNTIME, POINT_AT_RUNTIME)};

void runtime_describe(const struct generated_code *code, struct code_description *ret)
{
	snprintf(ret->name, sizeof(ret->name), "%s", code->name);
	ret->file[0] = '\0';
	ret->line = 0;
	ret->rule = (struct unwind_rule){UNWIND_JIT};
	ret->role = ROLE_PLAIN;
	ret->is_interpreter = false;
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->describe && runtimes[i]->describe(code, ret))
			return;
}

uint64_t runtime_frameless_return(const struct user_state *state)
{
	uint64_t address = 0;

	for (size_t i = 0; i < RUNTIME_COUNT && !address; i++)
		if (runtimes[i]->frameless_return)
			address = runtimes[i]->frameless_return(state);
	return address;
}

const struct heap_function *runtime_heap_functions(const char *path)
{
	return runtimes[runtime_owning(path)]->heap_functions;
}
