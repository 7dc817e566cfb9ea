#include "binary/cfi/cfi_row.h"

#include <dwarf.h>

/* Bounds the time of a lookup. The longest functions that compilers make need a tenth of it. */
#define MAX_INSTRUCTIONS (1 << 20)
/* Depth of DW_CFA_remember_state. Compilers use one or two; past this the oldest is forgotten. */
#define MAX_REMEMBERED 16
#define NEGATE_RA_STATE_WITH_PC 0x2c

struct interpreter {
	const struct cfi_entry *entry;
	struct cursor in;
	struct cfi_state *state;
	uint64_t location;
	struct cfi_state initial;
	struct cfi_state remembered[MAX_REMEMBERED];
	size_t depth, forgotten;
};

struct cursor cfi_row_expression(const struct cfi_entry *entry, int64_t offset)
{
	struct cursor rest = entry->section->bytes;

	cursor_bytes(&rest, offset);
	return cursor_slice(&rest, cursor_varint(&rest));
}

static int64_t skip_expression(struct interpreter *run)
{
	int64_t offset = run->in.at - run->entry->section->bytes.at;

	cursor_bytes(&run->in, cursor_varint(&run->in));
	return offset;
}

static int64_t factored(struct interpreter *run, bool is_signed)
{
	uint64_t factor = is_signed ? (uint64_t)cfi_read_signed(&run->in) : cursor_varint(&run->in);

	return (int64_t)(factor * run->entry->data_alignment);
}

/* `code` is the long form of an instruction that sets one register's rule. */
static void set_column(struct interpreter *run, uint8_t code, uint64_t column)
{
	struct cfi_place place = {CFI_SAME_VALUE};

	if (code == DW_CFA_offset_extended || code == DW_CFA_offset_extended_sf)
		place = (struct cfi_place){CFI_AT_OFFSET,
		                           factored(run, code == DW_CFA_offset_extended_sf)};
	else if (code == DW_CFA_GNU_negative_offset_extended)
		place = (struct cfi_place){CFI_AT_OFFSET,
		                           (int64_t) - (uint64_t)factored(run, false)};
	else if (code == DW_CFA_val_offset || code == DW_CFA_val_offset_sf)
		place = (struct cfi_place){CFI_IS_OFFSET,
		                           factored(run, code == DW_CFA_val_offset_sf)};
	else if (code == DW_CFA_register)
		place = (struct cfi_place){CFI_IN_REGISTER, (int64_t)cursor_varint(&run->in)};
	else if (code == DW_CFA_expression)
		place = (struct cfi_place){CFI_AT_EXPRESSION, skip_expression(run)};
	else if (code == DW_CFA_val_expression)
		place = (struct cfi_place){CFI_IS_EXPRESSION, skip_expression(run)};
	else if (code == DW_CFA_undefined)
		place.kind = CFI_UNDEFINED;
	if (column < CFI_COLUMNS)
		run->state->columns[column] =
			code == DW_CFA_restore_extended ? run->initial.columns[column] : place;
}

static void set_cfa(struct interpreter *run, uint8_t code)
{
	struct cfi_state *state = run->state;

	if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_sf ||
	    code == DW_CFA_def_cfa_register) {
		state->cfa_register = cursor_varint(&run->in);
		state->cfa_expression = 0;
	}
	if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset)
		state->cfa_offset = (int64_t)cursor_varint(&run->in);
	else if (code == DW_CFA_def_cfa_sf || code == DW_CFA_def_cfa_offset_sf)
		state->cfa_offset = factored(run, true);
	else if (code == DW_CFA_def_cfa_expression)
		state->cfa_expression = skip_expression(run);
}

static void advance(struct interpreter *run, uint64_t units)
{
	run->location += units * run->entry->code_alignment;
}

/* A bad instruction marks the cursor as overrun. */
static void execute(struct interpreter *run, uint8_t code)
{
	switch (code) {
	case DW_CFA_advance_loc ... DW_CFA_offset - 1:
		advance(run, code - DW_CFA_advance_loc);
		break;
	case DW_CFA_advance_loc1:
		advance(run, cursor_u8(&run->in));
		break;
	case DW_CFA_advance_loc2:
		advance(run, cursor_u16(&run->in));
		break;
	case DW_CFA_advance_loc4:
		advance(run, cursor_u32(&run->in));
		break;
	case DW_CFA_set_loc:
		run->location = cfi_read_address(run->entry, &run->in);
		break;
	case DW_CFA_offset ... DW_CFA_restore - 1:
		set_column(run, DW_CFA_offset_extended, code - DW_CFA_offset);
		break;
	case DW_CFA_restore ... UINT8_MAX:
		set_column(run, DW_CFA_restore_extended, code - DW_CFA_restore);
		break;
	case DW_CFA_offset_extended ... DW_CFA_register:
	case DW_CFA_expression:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_val_offset ... DW_CFA_val_expression:
	case DW_CFA_GNU_negative_offset_extended:
		set_column(run, code, cursor_varint(&run->in));
		break;
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(run, code);
		break;
	case DW_CFA_remember_state:
		run->remembered[run->depth++ % MAX_REMEMBERED] = *run->state;
		run->forgotten += run->depth - run->forgotten > MAX_REMEMBERED;
		break;
	case DW_CFA_restore_state:
		if (run->depth == run->forgotten)
			cursor_fail(&run->in);
		else
			*run->state = run->remembered[--run->depth % MAX_REMEMBERED];
		break;
	case DW_CFA_GNU_args_size:
		cursor_varint(&run->in);
		break;
	/* These two concern signed return addresses on arm64, which the unwinder strips. */
	case DW_CFA_GNU_window_save:
	case NEGATE_RA_STATE_WITH_PC:
	case DW_CFA_nop:
		break;
	default:
		cursor_fail(&run->in);
	}
}

static bool run_until(struct interpreter *run, struct cursor instructions, struct elf_addr at,
                      struct elf_range *range)
{
	run->in = instructions;
	for (size_t count = 0; run->in.left && run->location <= at.v; count++) {
		if (count == MAX_INSTRUCTIONS)
			return false;
		execute(run, cursor_u8(&run->in));
		elf_range_cut(range, at, run->location);
	}
	return !run->in.overrun;
}

bool cfi_row_find(const struct cfi_entry *entry, struct elf_addr at, struct cfi_row *ret)
{
	struct interpreter run;

	*ret = (struct cfi_row){entry->code, {.cfa_register = CFI_COLUMNS}};
	/* Field by field: the remembered states are too large to clear for every lookup. */
	run.entry = entry;
	run.state = &ret->state;
	run.location = entry->code.start;
	run.initial = ret->state;
	run.depth = run.forgotten = 0;
	if (!run_until(&run, entry->initial_instructions, at, &ret->range))
		return false;
	run.initial = ret->state;
	return run_until(&run, entry->instructions, at, &ret->range);
}
