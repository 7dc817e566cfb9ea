#include "runtime/node/v8_maglev.h"

#include "base/memory.h"

#define MOST_SAFEPOINTS 65536
#define LAST_INTERPRETED_FRAME 1
#define WORDS_OF_EXIT 3

struct format {
	uint8_t safepoint_count; /* A word of the table's header. The entries' form follows it. */
	uint8_t first_exit; /* In the deoptimisation data. */
	uint8_t begin; /* The first of the two opcodes that open a translation. */
	const char *operands; /* How many each opcode has. The last one repeats earlier opcodes. */
};

static const struct format format_12 = {0, 11, 12, "5333213432103311111111111111111101111121"};
static const struct format format_13 = {1, 12, 14, "643321343331003311101111111111111111101111121"};

static uint32_t read_number(struct cursor *in, unsigned size)
{
	uint32_t number = 0;

	cursor_copy(in, &number, MIN(size, sizeof(number)));
	return number;
}

/* The number of the exit for the call that returns to `offset`, or -1. */
static bool find_exit(struct v8_heap *heap, const struct format *format, const struct v8_code *code,
                      uint64_t offset, int64_t *ret)
{
	AUTO_BUFFER struct buffer table = {0};
	uint32_t header[4];

	*ret = -1;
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

	for (struct cursor in = cursor_over(table.data, size); in.left && *ret < 0;) {
		uint32_t resume = read_number(&in, place);
		int64_t number = (int64_t)read_number(&in, exit) - 1;
		/* Once the code has been thrown out, its calls return there instead. */
		uint32_t trampoline = read_number(&in, place) - 1;
		cursor_bytes(&in, 1 + registers);
		if (resume == offset || trampoline == offset)
			*ret = number;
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

bool v8_maglev_inlined(struct v8_heap *heap, const struct v8_code *code, uint64_t at,
                       struct v8_inlined *ret)
{
	const struct format *format =
		heap->layout.version >= V8_VERSION(13, 0) ? &format_13 : &format_12;
	AUTO_BUFFER struct buffer translations = {0};
	int64_t literals[V8_MOST_INLINED + 1];
	int64_t exit;

	/* Before V8 12 it does not inline. */
	if (heap->layout.version < V8_VERSION(12, 0))
		return true;
	if (!find_exit(heap, format, code, at + 1 - code->start, &exit))
		return false;
	if (exit < 0)
		return true;
	if (!v8_bytes(heap, v8_element(heap, code->data, 0), &translations))
		return false;

	uint64_t start = v8_element(heap, code->data, format->first_exit + WORDS_OF_EXIT * exit + 1);
	size_t count = list_frames(format, cursor_over(translations.data, translations.size),
	                           (uint32_t)v8_integer(start), literals);
	for (size_t i = count; i > 1; i--)
		if (!v8_code_literal(heap, code, literals[i - 1], &ret->functions[ret->count]) ||
		    !ret->functions[ret->count++].fingerprint)
			return false;
	return count > 0;
}
