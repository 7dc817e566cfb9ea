/* A whole runtime, as small as can be. The test adds this folder to a copy of Ember. */
#include "toy.bpf.h"

#include "base/clock.h"
#include "runtime/code_map.h"
#include "unwind/machine.h"

static uint16_t identify(struct binary *binary)
{
	uint16_t version;

	return binary_read_symbol(binary, "toy_version", &version, sizeof(version)) ? version : 0;
}

static bool token(const struct user_state *state, const struct walk_frame *frame,
                  struct frame_token *ret)
{
	uint64_t word, position;

	for (uint64_t at = frame->stack_pointer; at < frame->stack_pointer + 96; at += 8) {
		if (!stack_read(state, at, &word) || !word || word != frame->frame_pointer ||
		    !stack_read(state, at + offsetof(struct toy_frame, function), &word) ||
		    !stack_read(state, at + offsetof(struct toy_frame, position), &position))
			continue;
		*ret = (struct frame_token){word, 0, (int32_t)position};
		return true;
	}
	return false;
}

static bool summarise(const struct token_source *source, const struct frame_token *token,
                      struct buffer *summary)
{
	struct toy_function *function = (void *)buffer_extend(summary, sizeof(*function));

	return memory_read(&source->memory, token->address, function, sizeof(*function)) &&
	       (!token->fingerprint || token->fingerprint == function->serial);
}

static bool name_frame(struct cursor summary, int32_t position, unsigned depth,
                       struct code_description *ret)
{
	struct toy_function function;
	unsigned inlined = position != 0;

	cursor_copy(&summary, &function, sizeof(function));
	*ret = (struct code_description){.line = position, .rule = unwind_rule_fixed_frame(0)};
	snprintf(ret->name, sizeof(ret->name), "%.16s",
	         depth < inlined ? function.inlined : function.name);
	return depth <= inlined;
}

/* The toy compiles one function. */
struct toy_map {
	struct code_map base;
	uint32_t pid;
	struct toy_function function;
};

static const struct code_reader reader;

static struct code_map *attach(const struct code_map_inputs *inputs)
{
	struct toy_map *map = NEW(struct toy_map);

	*map = (struct toy_map){{&reader, .gap = GAP_CODE_GONE}, inputs->lineage.ids[0]};
	return &map->base;
}

static void detach(struct code_map *map)
{
	free(map);
}

static void update(struct code_map *map, const struct code_map_inputs *inputs)
{
	map->updated_at = monotonic_now();
}

static void read_code(struct code_map *base, struct proc_addr at, int64_t time)
{
	struct toy_map *map = (struct toy_map *)base;

	if (!memory_read(&(struct process_memory){.id = map->pid}, at.v & -TOY_PAGE, &map->function,
	                 sizeof(map->function)))
		map->pid = 0;
}

static size_t memory(const struct code_map *map)
{
	return 0;
}

static void forget(struct code_map *map)
{
}

static uint32_t find(const struct code_map *map, struct proc_addr at, int64_t time)
{
	return ((const struct toy_map *)map)->pid != 0;
}

static bool describe(const struct code_map *map, struct proc_addr at, int64_t time, unsigned depth,
                     struct code_description *ret)
{
	const struct toy_function *function = &((const struct toy_map *)map)->function;

	return function->serial &&
	       name_frame(cursor_over(function, sizeof(*function)), 1, depth, ret);
}

static const struct code_reader reader = {attach, detach, update, read_code,
                                          memory, forget, find,   describe};

const struct runtime toy_runtime = {
	"Toy",
	.files = "toy",
	.loops = "toy_eval",
	.gap = GAP_RUNTIME_UNREAD,
	.module = "[toy]",
	.identify = identify,
	.walk = ember_toy_walk,
	.token = token,
	.summarise = summarise,
	.name_frame = name_frame,
	.reader = &reader,
};
