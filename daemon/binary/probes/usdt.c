#include "binary/probes/usdt.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "binary/code/code.h"

#define NOTE_STAPSDT 3
#define OWNER "stapsdt"

#ifdef __aarch64__
#define NO_OPERATION "\x1f\x20\x03\xd5"

/* Its place in struct pt_regs, in words, or -1. */
static int find_register(const char *name)
{
	char *end;

	if (text_equal(name, "sp"))
		return 31;
	if ((name[0] != 'x' && name[0] != 'w') || !isdigit((unsigned char)name[1]))
		return -1;
	unsigned long number = strtoul(name + 1, &end, 10);
	return *end || number > 30 ? -1 : (int)number;
}

/* "x1", "5", "[sp]" or "[sp, 16]" */
static bool split_operand(const char *text, char name[8], const char **number, bool *is_in_memory)
{
	int length = 0;

	*is_in_memory = text[0] == '[';
	*number = text;
	if (!*is_in_memory && !isalpha((unsigned char)text[0]))
		return true;
	sscanf(text + *is_in_memory, "%7[a-z0-9]%n", name, &length);
	*number += *is_in_memory + length;
	*number += strspn(*number, ", #");
	return length > 0;
}
#define AFTER_NUMBER "]"
#else
#define NO_OPERATION "\x90"

static int find_register(const char *name)
{
	static const char *const spellings[] = {" r15 r15d r15w r15b ", " r14 r14d r14w r14b ",
	                                        " r13 r13d r13w r13b ", " r12 r12d r12w r12b ",
	                                        " rbp ebp bp bpl ",     " rbx ebx bx bl ",
	                                        " r11 r11d r11w r11b ", " r10 r10d r10w r10b ",
	                                        " r9 r9d r9w r9b ",     " r8 r8d r8w r8b ",
	                                        " rax eax ax al ",      " rcx ecx cx cl ",
	                                        " rdx edx dx dl ",      " rsi esi si sil ",
	                                        " rdi edi di dil ",     [19] = " rsp esp sp spl "};
	char word[16];

	snprintf(word, sizeof(word), " %s ", name);
	for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++)
		if (spellings[i] && strstr(spellings[i], word))
			return i;
	return -1;
}

/* "%eax", "$5", "(%rax)" or "-8(%rbp)" */
static bool split_operand(const char *text, char name[8], const char **number, bool *is_in_memory)
{
	const char *base = strchr(text, '%');
	int length = 0;

	*is_in_memory = base && base > text && base[-1] == '(';
	*number = text[0] == '%' ? "" : text + (text[0] == '$');
	if (!base)
		return text[0] == '$';
	sscanf(base + 1, "%7[a-z0-9]%n", name, &length);
	return length > 0 && text_equal(base + 1 + length, *is_in_memory ? ")" : "");
}
#define AFTER_NUMBER "("
#endif

static int read_operand(const char *text, union probe_action *ret)
{
	char name[8] = "";
	const char *digits;
	char *end;
	bool is_in_memory;

	if (!split_operand(text, name, &digits, &is_in_memory))
		return -ENOTSUP;
	long number = strtol(digits, &end, 0);
	int place = name[0] ? find_register(name) : 0;
	if (place < 0 || number != (int32_t)number || !strchr(AFTER_NUMBER, *end))
		return -ENOTSUP;
	ret->value = is_in_memory ? PROBE_IN_MEMORY : name[0] ? PROBE_IN_CONTEXT : PROBE_CONSTANT;
	ret->number = ret->value == PROBE_IN_CONTEXT ? 8 * place : (int32_t)number;
	ret->base = place;
	return 0;
}

/* Each argument is SIZE@OPERAND, and a negative size means a signed value. */
int usdt_argument(const struct usdt *usdt, unsigned index, union probe_action *ret)
{
	const char *at = usdt->arguments;
	char text[64], *operand;
	size_t length = 0;

	for (unsigned i = 0; i <= index; i++) {
		at += length + strspn(at + length, " ");
		length = strcspn(at, " [");
		length += at[length] == '[' ? strcspn(at + length, "]") : 0;
		length += at[length] == ']';
	}
	if (!length)
		return -ENOENT;
	snprintf(text, sizeof(text), "%.*s", (int)length, at);
	long size = strtol(text, &operand, 10);
	if (*operand != '@' || size < -8 || size > 8 || __builtin_popcountl(labs(size)) != 1)
		return -ENOTSUP;
	ret->is_signed = size < 0;
	ret->size_shift = __builtin_ctzl(labs(size));
	return read_operand(operand + 1, ret);
}

static void take_text(struct cursor *body, char *out, size_t capacity)
{
	if (!copy_mapped_text(*body, out, capacity))
		out[0] = '\0';
	cursor_text(body);
}

void usdt_visit(const struct elf_file *file, usdt_visitor *visit, void *context)
{
	struct elf_section notes, base;

	if (!code_is_native(file) || !elf_file_section(file, ".note.stapsdt", &notes))
		return;
	bool has_base = elf_file_section(file, ".stapsdt.base", &base);
	for (struct cursor rest = notes.bytes; rest.left && !rest.overrun;) {
		size_t owner_size = cursor_u32(&rest);
		size_t size = cursor_u32(&rest);
		uint32_t type = cursor_u32(&rest);
		const void *owner = cursor_bytes(&rest, roundup(owner_size, 4));
		struct cursor body = cursor_slice(&rest, size);
		cursor_bytes(&rest, MIN(-size % 4, rest.left));
		if (!owner_size || rest.overrun)
			return;
		if (type != NOTE_STAPSDT || owner_size != sizeof(OWNER) ||
		    memcmp(owner, OWNER, sizeof(OWNER)) != 0)
			continue;

		struct usdt usdt = {.site = {cursor_u64(&body)}};
		/* Tools may move sections and not update notes: shift as .stapsdt.base moved. */
		uint64_t stated_base = cursor_u64(&body);
		uint64_t shift = has_base && stated_base ? base.header.sh_addr - stated_base : 0;
		uint64_t semaphore = cursor_u64(&body);
		usdt.site.v += shift;
		usdt.semaphore.v = semaphore ? semaphore + shift : 0;
		take_text(&body, usdt.provider, sizeof(usdt.provider));
		take_text(&body, usdt.name, sizeof(usdt.name));
		take_text(&body, usdt.arguments, sizeof(usdt.arguments));
		if (!body.overrun &&
		    elf_file_holds(file, usdt.site.v, NO_OPERATION, strlen(NO_OPERATION)))
			visit(context, &usdt);
	}
}
