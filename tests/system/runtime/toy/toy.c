/* A whole runtime, as small as can be. The test adds this folder to a copy of Ember. */
#include "toy.bpf.h"

#include "base/clock.h"
#include "runtime/code_map.h"
#include "runtime/slots.h"
#include "unwind/machine.h"

/* A runtime has its frames either in a snapshot or on the native stack. The test tries both. */
#define TOY_READS_SLOTS false

static bool identify(struct binary *binary, struct interpreter_file *file)
{
	return binary_read_symbol(binary, "toy_version", &file->layout.version, sizeof(uint16_t));
}

static void read_slots(const struct slot_frame *frame, struct slot_tokens *ret)
{
	const struct walk_frame *loop = &frame->walk->frames[frame->depth];
	const struct user_state *state = &frame->sample->user;
	uint64_t word, position;

	if (frame->role != ROLE_INTERPRETER)
		return;
	for (uint64_t at = loop->stack_pointer; at < loop->stack_pointer + 96; at += 8) {
		if (!stack_read(state, at, &word) || !word || word != loop->frame_pointer ||
		    !stack_read(state, at + offsetof(struct toy_frame, function), &word) ||
		    !stack_read(state, at + offsetof(struct toy_frame, position), &position))
			continue;
		*ret = (struct slot_tokens){true, .count = 1, {{{word, 0, (int32_t)position}}}};
		return;
	}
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
	bool is_read;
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

static void read_frame(struct code_map *base, const struct frame_query *query)
{
	struct toy_map *map = (struct toy_map *)base;

	memory_read(&(struct process_memory){.id = map->pid}, query->frame->at.v & -TOY_PAGE,
	            &map->function, sizeof(map->function));
	map->is_read = true;
}

static size_t memory(const struct code_map *map)
{
	return 0;
}

static void forget(struct code_map *map)
{
}

static bool find_frame(struct code_map *map, const struct frame_query *query, uint64_t *ret)
{
	*ret = 1;
	return ((struct toy_map *)map)->is_read;
}

static bool describe_frame(const struct code_map *map, uint64_t number, unsigned depth,
                           struct code_description *ret)
{
	const struct toy_function *function = &((const struct toy_map *)map)->function;

	return name_frame(cursor_over(function, sizeof(*function)), 1, depth, ret);
}

static const struct code_reader reader = {attach,           detach,        update,
                                          .memory = memory, forget,        .find_frame = find_frame,
                                          read_frame,       describe_frame};

const struct runtime toy_runtime = {
	"Toy",
	.files = "toy",
	.loops = "toy_eval",
	.gap = GAP_RUNTIME_UNREAD,
	.module = "[toy]",
	.identify = identify,
	.walk = ember_toy_walk,
	.read_slots = TOY_READS_SLOTS ? read_slots : NULL,
	.summarise = summarise,
	.name_frame = name_frame,
	.reader = &reader,
};
