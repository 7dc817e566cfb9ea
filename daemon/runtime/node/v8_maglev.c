#include "runtime/node/v8_maglev.h"

#include "base/memory.h"
#include "binary/code/x86_instruction.h"

#define MOST_SAFEPOINTS 65536
#define LAST_INTERPRETED_FRAME 1
#define MOST_EXITS 16384
#define MOST_FOLLOWED 256 /* Instructions. */
#define WINDOW 512
#define LONGEST_INSTRUCTION 16

struct format {
	/* Which header word has the count. The next has the entries' format. */
	uint8_t safepoint_count;
	uint8_t first_exit; /* In the deoptimisation data. */
	uint8_t begin; /* The first of the two opcodes that open a translation. */
	/* The number of operands of each opcode. The last opcode repeats earlier operations. */
	const char *operands;
};

static const struct format format_12 = {0, 11, 12, "5333213432103311111111111111111101111121"};
static const struct format format_13 = {1, 12, 14, "643321343331003311101111111111111111101111121"};

/* In the deoptimisation data, as small integers. */
struct exit {
	uint64_t bytecode_offset, translation, offset;
};

static uint32_t read_number(struct cursor *in, unsigned size)
{
	uint32_t number = 0;

	cursor_copy(in, &number, MIN(size, sizeof(number)));
	return number;
}

struct exits {
	struct exit *items; /* By their offset. */
	int64_t count;
	struct buffer safepoints;
	unsigned place_size, number_size, other_size; /* Of the parts of a safepoint. */
};

static void exits_deinit(struct exits *exits)
{
	free(exits->items);
	buffer_deinit(&exits->safepoints);
}

static bool read_exits(struct v8_heap *heap, const struct format *format,
                       const struct v8_code *code, struct exits *ret)
{
	uint64_t table = code->start + code->size;
	uint32_t header[4];

	ret->count = (v8_array_length(heap, code->data) - format->first_exit) / 3;
	if (ret->count < 0 || ret->count > MOST_EXITS ||
	    !v8_read(heap, table, header, sizeof(header)))
		return false;
	ret->items = allocate(ret->count + 1, sizeof(*ret->items));

	uint32_t form = header[format->safepoint_count + 1];
	size_t count = form & 1 ? header[format->safepoint_count] : 0;
	ret->place_size = form >> 4 & 7;
	ret->number_size = form >> 7 & 7;
	ret->other_size = 1 + (form >> 1 & 7);
	size_t size = count * (2 * ret->place_size + ret->number_size + ret->other_size);
	return count <= MOST_SAFEPOINTS &&
	       (!size || v8_read(heap, table + sizeof(header),
	                         buffer_extend(&ret->safepoints, size), size)) &&
	       v8_read(heap, code->data - 1 + V8_ARRAY_HEAD + 8ULL * format->first_exit, ret->items,
	               ret->count * sizeof(*ret->items));
}

/* Each of these may give NULL. */
static const struct exit *exit_of_call(const struct exits *exits, uint64_t return_offset)
{
	for (struct cursor in = cursor_over(exits->safepoints.data, exits->safepoints.size);
	     in.left;) {
		uint32_t resume = read_number(&in, exits->place_size);
		uint32_t number = read_number(&in, exits->number_size) - 1;
		/* Once the code is deoptimised, its calls return to this trampoline instead. */
		uint32_t trampoline = read_number(&in, exits->place_size) - 1;
		cursor_bytes(&in, exits->other_size);
		if ((resume == return_offset || trampoline == return_offset) &&
		    number < exits->count)
			return &exits->items[number];
	}
	return NULL;
}

static int compare_exit(const void *offset, const void *exit)
{
	return COMPARE(*(const int64_t *)offset, v8_integer(((const struct exit *)exit)->offset));
}

static const struct exit *exit_at(const struct exits *exits, int64_t offset)
{
	return bsearch(&offset, exits->items, exits->count, sizeof(*exits->items), compare_exit);
}

struct step {
	enum code_flow flow;
	uint64_t next, target;
};

#if defined(__x86_64__)
static struct step decode(struct cursor code, uint64_t offset)
{
	struct x86_instruction instruction;

	if (!x86_decode_bytes(code, offset, false, &instruction))
		return (struct step){FLOW_UNKNOWN};
	return (struct step){instruction.flow, instruction.next, instruction.target};
}
#else
static struct step decode(struct cursor code, uint64_t offset)
{
	uint32_t word = cursor_u32(&code);

	if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return (struct step){FLOW_BRANCH, offset + 4,
		                     offset + 4L * ((int32_t)(word << 8) >> 13)};
	if (word >> 26 == 5)
		return (struct step){FLOW_JUMP, offset + 4,
		                     offset + 4L * ((int32_t)(word << 6) >> 6)};
	if (word >> 26 == 0x25 || word >> 16 == 0xd63f)
		return (struct step){FLOW_CALL, offset + 4};
	return (struct step){code.overrun || word >> 24 == 0xd6 ? FLOW_UNKNOWN : FLOW_ONWARD,
	                     offset + 4};
}
#endif

struct code_window {
	struct v8_heap *heap;
	const struct v8_code *code;
	uint64_t first, size;
	uint8_t bytes[WINDOW];
};

static struct step step_at(struct code_window *window, uint64_t offset)
{
	if (offset >= window->code->size)
		return (struct step){FLOW_UNKNOWN};
	if (offset < window->first || offset + LONGEST_INSTRUCTION > window->first + window->size) {
		window->first = offset;
		window->size = MIN(WINDOW, window->code->size - offset);
		if (!v8_read(window->heap, window->code->start + offset, window->bytes,
		             window->size))
			return (struct step){FLOW_UNKNOWN};
	}
	size_t skipped = offset - window->first;
	return decode(cursor_over(window->bytes + skipped, window->size - skipped), offset);
}

/* Follows the code, and takes a branch only if that leads back, as a loop's does. */
static const struct exit *next_exit(struct v8_heap *heap, const struct v8_code *code,
                                    const struct exits *exits, uint64_t offset)
{
	struct code_window window = {heap, code};
	const struct exit *exit = NULL;

	for (int i = 0; i < MOST_FOLLOWED && !exit; i++) {
		struct step step = step_at(&window, offset);
		if (step.flow == FLOW_JUMP || step.flow == FLOW_BRANCH)
			exit = exit_at(exits, step.target);
		else if (step.flow == FLOW_CALL)
			exit = exit_of_call(exits, step.next);
		else if (step.flow != FLOW_ONWARD && step.flow != FLOW_PADDING)
			return NULL;
		bool is_taken = step.flow == FLOW_JUMP ||
		                (step.flow == FLOW_BRANCH && step.target <= offset);
		offset = is_taken ? step.target : step.next;
	}
	return exit;
}

uint64_t v8_maglev_origin(struct v8_heap *heap, const struct v8_code *code, uint64_t at)
{
	struct code_window window = {heap, code};
	struct step step = {FLOW_ONWARD, at + 1 - code->start};

	for (int i = 0; i < MOST_FOLLOWED && step.flow == FLOW_ONWARD; i++)
		step = step_at(&window, step.next);
	return step.flow == FLOW_JUMP && step.target - 1 < at - code->start
	               ? code->start + step.target - 1
	               : at;
}

struct operation {
	uint8_t opcode;
	uint64_t operands[2]; /* The first two. */
};

static struct operation next_operation(const struct format *format, struct cursor *in)
{
	struct operation operation = {cursor_u8(in)};
	size_t opcodes = strlen(format->operands);

	/* A short repeat has its count in the opcode. */
	if (operation.opcode >= opcodes)
		return (struct operation){opcodes - 1, {operation.opcode - opcodes}};
	for (int i = 0; i < format->operands[operation.opcode] - '0'; i++) {
		uint64_t operand = cursor_varint(in);
		if (i < 2)
			operation.operands[i] = operand;
	}
	return operation;
}

static bool is_begin(const struct format *format, struct operation operation)
{
	return operation.opcode == format->begin || operation.opcode == format->begin + 1;
}

/* Outermost frame first. A translation may reuse an earlier one's operations, by position. */
static size_t list_frames(const struct format *format, struct cursor all, size_t start,
                          int64_t literals[V8_MOST_INLINED + 1])
{
	struct cursor in = all, earlier = all;
	size_t count = 0;

	cursor_bytes(&in, start);
	struct operation begin = next_operation(format, &in);
	cursor_bytes(&earlier, start - begin.operands[0]);
	if (!is_begin(format, begin) || !is_begin(format, next_operation(format, &earlier)))
		return 0;

	for (uint64_t repeats = 0; (repeats || in.left) && count <= V8_MOST_INLINED;) {
		struct operation operation = next_operation(format, &earlier);
		struct operation own = repeats ? operation : next_operation(format, &in);
		if (!repeats && !format->operands[own.opcode + 1])
			repeats = own.operands[0];
		else
			operation = own;
		if (repeats && earlier.overrun)
			return 0;
		repeats -= repeats > 0;
		if (is_begin(format, operation))
			break;
		if (operation.opcode <= LAST_INTERPRETED_FRAME)
			literals[count++] = operation.operands[1] >> 1;
	}
	return in.overrun ? 0 : count;
}

bool v8_maglev_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at, bool is_call,
                       struct v8_inlined *ret)
{
	const struct format *format =
		heap->layout.version >= V8_VERSION(13, 0) ? &format_13 : &format_12;
	__attribute__((cleanup(exits_deinit))) struct exits exits = {0};
	AUTO_BUFFER struct buffer translations = {0};
	int64_t literals[V8_MOST_INLINED + 1];
	uint64_t offset = at + is_call - code->start;

	/* Before V8 12, Maglev does not inline. */
	if (heap->layout.version < V8_VERSION(12, 0))
		return true;
	if (!read_exits(heap, format, code, &exits))
		return false;
	const struct exit *exit = is_call ? exit_of_call(&exits, offset) : NULL;
	exit = exit ?: next_exit(heap, code, &exits, offset);
	if (!exit)
		return true;
	if (!v8_bytes(heap, v8_element(heap, code->data, 0), &translations))
		return false;

	size_t depth = list_frames(format, cursor_over(translations.data, translations.size),
	                           exit->translation >> 32, literals);
	for (size_t i = depth; i > 1; i--)
		if (!v8_code_literal(heap, code, literals[i - 1], &ret->functions[ret->count]) ||
		    !ret->functions[ret->count++].fingerprint)
			return false;
	return depth > 0;
}
