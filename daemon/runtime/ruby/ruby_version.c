#include "runtime/ruby/ruby_version.h"

#include "binary/code/callees.h"
#include "runtime/recognition.h"
#include "runtime/releases.h"

#define MOST_DATA (256 * KIB)

static const struct ruby_layout releases[] = {
#include "runtime/ruby/ruby_releases.h"
};

const struct ruby_layout *ruby_release(uint16_t version, uint16_t patch)
{
	return FIND_RELEASE(releases, version, patch);
}

static const struct ruby_layout *find_layout(struct binary *binary)
{
	char text[16] = "";
	unsigned long parts[3];
	char *at = text;

	binary_read(binary, (struct elf_addr){binary_symbol(binary, "ruby_version")}, text,
	            sizeof(text) - 1);
	for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
		parts[i] = strtoul(at + (*at == '.'), &at, 10);
	return ruby_release(parts[0] * 100 + parts[1], parts[2]);
}

/*
 * Without its symbol, finds candidates for ruby_global_symbols by their initial value: the number
 * of the last or the next built-in name, and then zeros.
 */
static void find_symbol_tables(struct binary *binary, struct ruby_build *build)
{
	struct elf_range data = binary_section(binary, ".data");
	size_t count = MIN(data.end - data.start, MOST_DATA) / 8, found = 0;

	if ((build->symbol_tables[0] = binary_symbol(binary, "ruby_global_symbols")))
		return;
	AUTO_FREE uint64_t *words = allocate(count + 1, sizeof(*words));
	binary_read(binary, (struct elf_addr){data.start}, words, 8 * count);
	for (size_t i = 0; i + 2 < count && found < RUBY_SYMBOL_TABLES; i++)
		if (build->at.first_free_name - words[i] <= 1 && !words[i + 1] && !words[i + 2])
			build->symbol_tables[found++] = data.start + 8 * i;
}

/*
 * No header gives the place of the GC flag, so on x86-64 it is decoded from rb_during_gc():
 *   mov VM_HEAP(%rax),%rax; movzbl HEAP_FLAGS(%rax),%eax; shr $BIT,%al
 */
static void find_collecting_flag(struct binary *binary, struct ruby_build *build)
{
	uint8_t code[64] = {0};

	binary_read(binary, (struct elf_addr){binary_symbol(binary, "rb_during_gc")}, code,
	            sizeof(code));
	for (const uint8_t *at = code; at + 14 <= code + sizeof(code); at++) {
		if (memcmp(at, "\x48\x8b\x80", 3) == 0 &&
		    memcmp(at + 5, "\0\0\x0f\xb6\x40", 5) == 0 &&
		    memcmp(at + 11, "\xc0\xe8", 2) == 0) {
			build->vm_heap = at[3] | at[4] << 8;
			build->heap_flags = at[10];
			build->collecting_flag = 1 << at[13] % 8;
			return;
		}
	}
}

bool ruby_identify(struct binary *binary, struct interpreter_file *file)
{
	struct elf_addr entry = {binary_symbol(binary, "rb_iseq_eval")};

	if (!entry.v)
		return false;
	struct elf_addr loop = {binary_symbol(binary, RUBY_LOOP)
	                                ?: binary_callees(binary, entry).tail_called.v};
	runtime_note_loop(binary, runtime_note_loop(binary, loop, RUBY_LOOP, file), RUBY_INNER_LOOP,
	                  file);

	const struct ruby_layout *layout = find_layout(binary);
	if (!layout || !loop.v)
		return true;
	struct ruby_build build = {*layout, .vm = binary_symbol(binary, "ruby_current_vm_ptr")};
	find_symbol_tables(binary, &build);
	find_collecting_flag(binary, &build);
	static_assert(sizeof(build) <= sizeof(file->layout.own), "too large");
	memcpy(file->layout.own, &build, sizeof(build));
	file->layout.version = layout->version;
	return true;
}
