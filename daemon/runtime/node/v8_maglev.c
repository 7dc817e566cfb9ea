#include "runtime/node/v8_maglev.h"

#include "base/memory.h"

#define MOST_SAFEPOINTS 65536
#define LAST_INTERPRETED_FRAME 1
#define MOST_EXITS 16384
#define SEARCHED_CODE 512 /* On each side. */

struct format {
	uint8_t safepoint_count; /* A word of the table's header. The entries' form follows it. */
	uint8_t first_exit; /* In the deoptimisation data. */
	uint8_t begin; /* The first of the two opcodes that open a translation. */
	const char *operands; /* How many each opcode has. The last one repeats earlier opcodes. */
};

static const struct format format_12 = {0, 11, 12, "5333213432103311111111111111111101111121"};
static const struct format format_13 = {1, 12, 14, "643321343331003311101111111111111111101111121"};

/* In the deoptimisation data, as small integers. */
struct exit {
	uint64_t bytecode_offset, translation, offset;
};

/* The nearest exits that the code leads to before a place, and from there on. */
struct neighbours {
	uint64_t place;
	uint64_t offsets[2];
	int64_t exits[2]; /* -1 for none. */
};

static void consider(struct neighbours *found, uint64_t offset, int64_t exit)
{
	int side = offset >= found->place;

	if (exit >= 0 && (found->exits[side] < 0 || (offset < found->offsets[side]) == side)) {
		found->offsets[side] = offset;
		found->exits[side] = exit;
	}
}

static uint32_t read_number(struct cursor *in, unsigned size)
{
	uint32_t number = 0;

	cursor_copy(in, &number, MIN(size, sizeof(number)));
	return number;
}

/* Each counts at its last byte, as a caller's place does. */
static bool find_calls(struct v8_heap *heap, const struct format *format,
                       const struct v8_code *code, struct neighbours *found)
{
	AUTO_BUFFER struct buffer table = {0};
	uint32_t header[4];

	if (!v8_read(heap, code->start + code->size, header, sizeof(header)))
		return false;
	uint32_t count = header[format->safepoint_count];
	uint32_t form = header[format->safepoint_count + 1];
	unsigned registers = form >> 1 & 7, place = form >> 4 & 7, exit = form >> 7 & 7;
	size_t size = (size_t)count * (2 * place + exit + 1 + registers);
	if (!(form & 1) || !count)
		return true;
	if (count > MOST_SAFEPOINTS || !v8_read(heap, code->start + code->size + sizeof(header),
	                                        buffer_extend(&table, size), size))
		return false;

	for (struct cursor in = cursor_over(table.data, size); in.left;) {
		uint32_t resume = read_number(&in, place);
		int64_t number = (int64_t)read_number(&in, exit) - 1;
		/* Once the code has been thrown out, its calls return there instead. */
		uint32_t trampoline = read_number(&in, place) - 1;
		cursor_bytes(&in, 1 + registers);
		consider(found, (trampoline == found->place + 1 ? trampoline : resume) - 1, number);
	}
	return true;
}

/* How far a conditional jump at the cursor goes, or 0. */
static int64_t jump_distance(struct cursor code)
{
#if defined(__x86_64__)
	return (cursor_u16(&code) & 0xf0ff) == 0x800f ? (int64_t)(int32_t)cursor_u32(&code) + 6 : 0;
#else
	uint32_t instruction = cursor_u32(&code);

	return (instruction & 0xff000010) == 0x54000000 ? (int32_t)(instruction << 8) >> 13 << 2
	                                                : 0;
#endif
}

static int compare_exit(const void *offset, const void *exit)
{
	return COMPARE(*(const int64_t *)offset, v8_integer(((const struct exit *)exit)->offset));
}

/* Bytes that only look like a jump will not lead exactly to an exit. */
static bool find_checks(struct v8_heap *heap, const struct v8_code *code, const struct exit *exits,
                        size_t count, struct neighbours *found)
{
	uint8_t bytes[2 * SEARCHED_CODE];
	uint64_t first = MAX(found->place, SEARCHED_CODE) - SEARCHED_CODE;
	size_t size = MIN(sizeof(bytes), code->size - first);

	if (!v8_read(heap, code->start + first, bytes, size))
		return false;
	for (size_t i = 0; i < size; i++) {
		int64_t distance = jump_distance(cursor_over(bytes + i, size - i));
		int64_t target = first + i + distance;
		const struct exit *exit =
			distance ? bsearch(&target, exits, count, sizeof(*exits), compare_exit)
				 : NULL;
		if (exit)
			consider(found, first + i, exit - exits);
	}
	return true;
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

/* Outermost first. A translation may repeat the operations at the same places in an earlier one. */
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

/* The frames that both neighbours have, outermost first. 0 if a translation cannot be read. */
static size_t common_frames(const struct format *format, struct cursor translations,
                            const struct exit *exits, const struct neighbours *found,
                            int64_t literals[V8_MOST_INLINED + 1])
{
	int64_t others[V8_MOST_INLINED + 1];
	size_t count = list_frames(format, translations, exits[found->exits[1]].translation >> 32,
	                           literals);

	if (found->offsets[1] == found->place)
		return count;
	size_t other_count =
		list_frames(format, translations, exits[found->exits[0]].translation >> 32, others);
	count = MIN(count, other_count);
	for (size_t i = 1; i < count; i++)
		if (literals[i] != others[i])
			return i;
	return count;
}

bool v8_maglev_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at,
                       struct v8_inlined *ret)
{
	const struct format *format =
		heap->layout.version >= V8_VERSION(13, 0) ? &format_13 : &format_12;
	struct neighbours found = {at - code->start, .exits = {-1, -1}};
	AUTO_BUFFER struct buffer translations = {0};
	int64_t literals[V8_MOST_INLINED + 1];
	int64_t count = (v8_array_length(heap, code->data) - format->first_exit) / 3;

	/* Before V8 12 it does not inline. */
	if (heap->layout.version < V8_VERSION(12, 0) || count == 0)
		return true;
	if (count < 0 || count > MOST_EXITS)
		return false;
	AUTO_FREE struct exit *exits = allocate(count, sizeof(*exits));
	if (!v8_read(heap, code->data - 1 + V8_ARRAY_HEAD + 8ULL * format->first_exit, exits,
	             count * sizeof(*exits)) ||
	    !find_calls(heap, format, code, &found) ||
	    !find_checks(heap, code, exits, count, &found) || found.exits[0] >= count ||
	    found.exits[1] >= count)
		return false;
	if (found.exits[1] < 0 || (found.exits[0] < 0 && found.offsets[1] != found.place))
		return true;
	if (!v8_bytes(heap, v8_element(heap, code->data, 0), &translations))
		return false;

	size_t depth = common_frames(format, cursor_over(translations.data, translations.size),
	                             exits, &found, literals);
	for (size_t i = depth; i > 1; i--)
		if (!v8_code_literal(heap, code, literals[i - 1], &ret->functions[ret->count]) ||
		    !ret->functions[ret->count++].fingerprint)
			return false;
	return depth > 0;
}
