#include "report/read/tracer_frames.h"

#include "base/text.h"
#include "report/read/foreign.h"
#include "report/read/input.h"

/* With fewer digits, a word such as "add" would pass for an address. */
#define MIN_ADDRESS_DIGITS 6

static char *skip_word(char *text)
{
	text += strcspn(text, BLANKS);
	return text + strspn(text, BLANKS);
}

/* "7f31ad5559cd", "0x00007f31ad5559cd" or "[<00007f31ad5559cd>]", if more follows. */
static char *take_address(char *text, uint64_t *ret)
{
	char *digits =
		text + (text_starts_with(text, "0x") || text_starts_with(text, "[<") ? 2 : 0);
	size_t count = strspn(digits, HEX_DIGITS);

	if (count < MIN_ADDRESS_DIGITS || count > 16 || !strchr(BLANKS ">", digits[count]))
		return text;
	*ret = strtoull(digits, NULL, 16);
	return *skip_word(text) ? skip_word(text) : text;
}

/* bpftrace's offsets are decimal. "operator+" and "c++11" have none. */
static void cut_offset(char *text)
{
	char *plus = strrchr(text, '+');

	if (plus && plus > text && (plus[-1] != '+' || strstr(text, "operator")) &&
	    consists_of(plus + 1, text_starts_with(plus, "+0x") ? HEX_DIGITS "x" : DIGITS))
		*plus = '\0';
}

/* " (/lib/libc.so.6)", " (libc.so.6+0x1f)" or " [libc.so.6]". Only after an address. */
static const char *cut_module(char *text)
{
	char *open = text_ends_with(text, "]") ? strstr(text, " [") : NULL;
	bool is_closed = text_ends_with(text, ")");

	for (char *at = text; is_closed && (at = strstr(at, " (")); at++)
		if (!open || !text_equal(at, " (deleted))"))
			open = at;
	/* A module and an offset, without a symbol. */
	if (*text == '(' && is_closed && !open && strstr(text, "+0x")) {
		text[strlen(text) - 1] = '\0';
		memmove(text, text + 1, strlen(text));
	}
	if (!open || text_starts_with(open, " [clone "))
		return "";
	text[strlen(text) - 1] = '\0';
	*open = '\0';
	cut_offset(open + 2);
	return text_equal(open + 2, "[unknown]") || text_equal(open + 2, "unknown") ? "" : open + 2;
}

uint32_t tracer_add_frame(struct profile *profile, const char *text)
{
	AUTO_FREE char *copy = copy_text(skip_blanks(text));
	char *symbol = copy;
	struct frame frame = {0};

	if (MATCHES_ANY(symbol, "#[0-9]* 0x*", "[0-9]* \\[<*>]*"))
		symbol = skip_word(symbol);
	symbol = take_address(symbol, &frame.address);
	if (frame.address)
		frame.module = profile_add_module(profile, cut_module(symbol), NULL);
	if (frame.address >> 63)
		frame.kind = FRAME_KERNEL;
	/* libbpf-tools' memleak puts the source line after the offset. */
	char *offset = strstr(symbol, "+0x");
	if (offset && offset[strspn(offset, "+x" HEX_DIGITS)] == ' ')
		*offset = '\0';
	if (!line_matches(symbol, "*.so*+0x*"))
		cut_offset(symbol);
	if (strcasecmp(symbol, "unknown") != 0 && !text_equal(symbol, "<null sym>"))
		frame.name = foreign_add_name(profile, symbol, strlen(symbol));
	return foreign_add_frame(profile, frame);
}

static bool is_kernel_entry(const char *name)
{
	return STARTS_WITH_ANY(name, "entry_SYSCALL", "entry_SYSENTER", "entry_INT80",
	                       "asm_sysvec_", "asm_exc_", "asm_int80_", "asm_common_interrupt",
	                       "ret_from_fork", "secondary_startup_64", "common_startup_64",
	                       "apic_timer_interrupt", "system_call_fastpath", "el0t_", "el0_",
	                       "__primary_switched", "__secondary_switched");
}

size_t tracer_mark_kernel(struct profile *profile, uint32_t *frames, size_t count)
{
	for (; count > 0; count--) {
		const struct frame *frame = profile_frame(profile, frames[count - 1]);
		if (frame->kind == FRAME_KERNEL ||
		    is_kernel_entry(profile_string(profile, frame->name)))
			break;
	}
	for (size_t i = 0; i < count; i++)
		foreign_mark_kernel(profile, &frames[i]);
	return count;
}
