#include "runtime/erlang/beam_reader.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/erlang/beam_code.h"
#include "runtime/frame_cache.h"
#include "unwind/machine.h"

#define ATOMS_TITLE "atom_tab"
#define AFTER_RELEASE "%s [erts-" /* In the banner. */
#define MOST_FETCHES 256
#define MOST_SEARCHES 200
#define MOST_AREAS 64
#define MOST_FRAME_WORDS 1100
#define LARGEST_FRAME (16 * MOST_FRAME_WORDS)
#define PAGE_OF_NULL 4096
#define SCHEDULER_REGISTER 3 /* RBX, which points just above the scheduler's own stack. */
#define SCHEDULER_REACH 4096
#define RETURN_REACH 128
#define PURGE_MEMORY (2 * SECOND)

/* The high half of a frame's number is the count of stack words before its return address. */
#define WORDS_SHIFT 32
enum {
	ON_SCHEDULER_STACK = MOST_FRAME_WORDS + 1,
	NOT_COPIED
};

struct beam_map {
	struct frame_cache cache;
	struct beam_build build;
	struct beam beam;
	uint64_t searches;
	size_t area_count;
	struct module_range areas[MOST_AREAS]; /* Of generated code. */
};

bool beam_identify(struct binary *binary, struct interpreter_file *file)
{
	struct elf_range variables = binary_section(binary, ".bss");
	struct beam_build build = {
		.variables_start = variables.start,
		variables.end,
		binary_search(binary, ".rodata", ATOMS_TITLE, sizeof(ATOMS_TITLE)).v};
	char text[3] = "";

	struct elf_addr banner =
		binary_search(binary, ".data", AFTER_RELEASE, strlen(AFTER_RELEASE));
	if (banner.v)
		binary_read(binary, (struct elf_addr){banner.v - (sizeof(text) - 1)}, text,
		            sizeof(text) - 1);
	unsigned long release = strtoul(text, NULL, 10);
	const struct erlang_layout *layout = beam_layout_of(release);
	/*
	 * Only on x86-64 does an Erlang process's stack serve as the native stack, which is
	 * sampled.
	 */
	if (UNWINDS_32_BIT && layout) {
		build.at = *layout;
		memcpy(file->layout.own, &build, sizeof(build));
		file->layout.version = release;
	}
	return file->layout.version;
}

static void detach(struct code_map *map)
{
	for (size_t i = 0; i < CODE_INDEXES; i++)
		free(((struct beam_map *)map)->beam.ranges[i].items);
	frame_cache_detach(map);
}

static struct code_map *attach(const struct code_map_inputs *inputs)
{
	if (inputs->layout.runtime != RUNTIME_erlang || inputs->bias == UNKNOWN_BIAS)
		return NULL;
	struct beam_map *map = NEW(struct beam_map);
	struct beam_build *build = &map->build;
	*build = *BEAM_BUILD(&inputs->layout);
	build->variables_start += inputs->bias;
	build->variables_end += inputs->bias;
	build->atoms_title += inputs->bias;
	map->cache.map.reader = &beam_reader;
	map->cache.landmark = build->atoms_title;
	map->beam = (struct beam){inputs->layout.version, &build->at};
	return &map->cache.map;
}

static void update(struct code_map *base, const struct code_map_inputs *inputs)
{
	struct beam_map *map = (struct beam_map *)base;

	frame_cache_update(base, inputs);
	struct process_memory memory = {.id = map->cache.pid};
	/* The tables are empty until the VM has loaded its first modules, so search repeatedly. */
	if (!map->beam.range_lists && map->searches++ < MOST_SEARCHES)
		beam_find_tables(
			&map->beam, &memory,
			(struct module_range){map->build.variables_start, map->build.variables_end},
			map->build.atoms_title);
	if (beam_read_ranges(&map->beam, &memory))
		map->cache.freed_at = base->updated_at;
	map->area_count = 0;
	for (size_t i = 0; i < inputs->space->mappings.count && map->area_count < MOST_AREAS; i++) {
		const struct mapping *each = &inputs->space->mappings.items[i];
		if (!each->file || each->file->holds_jit_code)
			map->areas[map->area_count++] =
				(struct module_range){each->start.v, each->end.v};
	}
}

static bool is_generated(const struct beam_map *map, uint64_t address)
{
	for (size_t i = 0; i < map->area_count; i++)
		if (address >= map->areas[i].start && address < map->areas[i].end)
			return true;
	return false;
}

/* True for a word that is neither a term (tagged in its low bits) nor a saved frame pointer. */
static bool is_spoiled(uint64_t word, uint64_t place)
{
	return word % 4 == 0 && word >= PAGE_OF_NULL && word - place > LARGEST_FRAME;
}

/*
 * Counts the words up to the frame's return address: the first word that points at code, as no term
 * does. An interrupted frame may still hold stale words.
 */
static uint64_t measure_frame(const struct beam_map *map, const struct frame_query *query)
{
	const uint64_t *registers = query->state->registers;
	bool is_interrupted = query->frame->is_interrupted;
	uint64_t word;

	if (!query->frame->stack_pointer)
		return NOT_COPIED;
	if (!is_generated(map, registers[REGISTER_IP]) ||
	    registers[SCHEDULER_REGISTER] - registers[REGISTER_SP] < SCHEDULER_REACH)
		return ON_SCHEDULER_STACK;
	for (uint64_t words = 0; words <= MOST_FRAME_WORDS; words++) {
		if (!stack_read(query->state, query->frame->stack_pointer + 8 * words, &word))
			break;
		if (is_generated(map, word) && (word % 4 == 0 || (is_interrupted && words < 2)))
			return words;
		if (!is_interrupted && is_spoiled(word, query->frame->stack_pointer))
			break;
	}
	return NOT_COPIED;
}

static bool find_frame(struct code_map *map, const struct frame_query *query, uint64_t *ret)
{
	if (!frame_cache_find(map, query, ret))
		return false;
	if (query->frame)
		*ret |= measure_frame((struct beam_map *)map, query) << WORDS_SHIFT;
	return true;
}

/* Where the code after a call into C restores its stack pointer from: see collector/own_stack.h. */
static uint8_t find_stack_keeper(const struct beam *beam, struct vm_memory *vm, uint64_t at)
{
	static const uint8_t from_rbp[] = {0x48, 0x89, 0xec};
	const uint8_t from_process[] = {0x49, 0x8b, 0x65, beam->at->process_stack_top};
	uint8_t code[RETURN_REACH];

	vm_read(vm, at, code, sizeof(code));
	const uint8_t *kept = memmem(code, sizeof(code), from_rbp, sizeof(from_rbp));
	if (memmem(code, kept ? (size_t)(kept - code) : sizeof(code), from_process,
	           sizeof(from_process)))
		return REGISTER_SP;
	return kept ? REGISTER_FP : 0;
}

/* Code outside any module is shared by all of them, and has no frame in the profile. */
static void read_frame(struct code_map *base, const struct frame_query *query)
{
	struct beam_map *map = (struct beam_map *)base;
	struct vm_memory vm = {{.id = map->cache.pid}, .fetch_limit = MOST_FETCHES};
	uint64_t at = query->frame ? query->frame->at.v : 0;
	int64_t freed_at = map->cache.freed_at;
	struct found_frame found = {.is_old = !freed_at || query->time > freed_at + PURGE_MEMORY};
	struct beam_function function;

	if (beam_describe(&map->beam, &vm, at, &found.description, &function)) {
		found.unit = function.module;
		found.identity = function.identity;
	} else if (beam_is_normal_exit(&map->beam, &vm, at + 1)) {
		found = (struct found_frame){{.rule = {UNWIND_ROOT}}};
	} else if (!beam_is_shared_code(&map->beam, at)) {
		found = (struct found_frame){{.gap = GAP_JIT_CODE_GONE}, at};
	}
	if (found.description.rule.kind != UNWIND_ROOT)
		found.description.rule.cfa_register = find_stack_keeper(&map->beam, &vm, at);
	frame_cache_keep(&map->cache, query, &found);
}

/* C functions run on the scheduler's stack, so the sample then lacks the Erlang process's stack. */
static bool describe_frame(const struct code_map *map, uint64_t number, unsigned depth,
                           struct code_description *ret)
{
	uint64_t words = number >> WORDS_SHIFT;
	unsigned own = frame_cache_describe(map, (uint32_t)number, 0, ret);

	if (ret->rule.kind == UNWIND_ROOT)
		return false;
	ret->rule =
		words == ON_SCHEDULER_STACK
			? (struct unwind_rule){UNWIND_ROOT, ret->rule.cfa_register}
			: unwind_rule_fixed_frame((int32_t)(words == NOT_COPIED ? MIB : 8 * words));
	if (depth < own)
		return true;
	ret->gap = GAP_FRAMES_IN_HEAP;
	return depth == own && words == ON_SCHEDULER_STACK;
}

const struct code_reader beam_reader = {
	attach,
	detach,
	update,
	.memory = frame_cache_memory,
	frame_cache_forget,
	.find_frame = find_frame,
	read_frame,
	describe_frame,
};
