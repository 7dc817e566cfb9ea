#include "binary/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/memory.h"
#include "base/text.h"
#include "ember/limits.h"

struct output {
	char *text;
	size_t length, capacity;
	jmp_buf full;
};

/* Back-references let a short symbol stand for gigabytes, so printing is cut off. */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	size_t taken = MIN(length, output->capacity - 1 - output->length);

	if (taken > 0)
		memcpy(output->text + output->length, piece, taken);
	output->length += taken;
	output->text[output->length] = '\0';
	if (taken < length)
		longjmp(output->full, 1);
}

/* Legacy Rust symbols are also valid C++ symbols, so Rust goes first. */
static bool print_demangled(const char *symbol, struct output *output)
{
	if (setjmp(output->full) || rust_demangle_callback(symbol, 0, append, output))
		return true;
	output->length = 0;
	/* The limit refuses every symbol over 1 KB; ours are short enough for the stack. */
	return cplus_demangle_v3_callback(symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append,
	                                  output);
}

static void cut_at(char *text, const char *marker)
{
	char *found = strstr(text, marker);

	if (found && found != text)
		*found = '\0';
}

void cut_clone_suffix(char *symbol)
{
	static const char *const kinds[] = {".isra.",     ".constprop.", ".part.",
	                                    ".lto_priv.", ".cold.",      ".localalias"};
	char *suffix = strchr(symbol, '.');

	if (!suffix || suffix == symbol)
		return;
	bool is_clone = text_equal(suffix, ".cold");
	for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
		is_clone |= text_starts_with(suffix, kinds[i]);
	if (is_clone)
		*suffix = '\0';
}

void demangle(const char *symbol, char *out, size_t capacity)
{
	struct output output = {.text = out, .capacity = capacity};
	char bare[EMBER_MAX_NAME + 2];

	snprintf(bare, sizeof(bare), "%s", symbol);
	cut_at(bare, "@");
	cut_at(bare, ".llvm.");
	cut_at(bare, ".__uniq.");
	if (bare[0] != '_' || !print_demangled(bare, &output) || output.length == 0)
		snprintf(out, capacity, "%s", bare);
}
