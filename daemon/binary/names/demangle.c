#include "binary/names/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/names/cpu_limit.h"
#include "ember/limits.h"

#define DIGITS "0123456789"
/* Real symbols take microseconds. Back-references let a short one take years. */
#define CPU_LIMIT (10 * MILLISECOND)
/*
 * Rust's demangler allocates, and a jump out of malloc would leave it locked. So jump only after
 * this many interrupts, which is longer than any malloc takes.
 */
#define RUST_INTERRUPTS 20
/* The C++ printer takes 64 bytes of stack for each pair of a template and a reference. */
#define MAX_TEMPLATE_REFERENCE_PAIRS 50000

struct job {
	char symbol[EMBER_MAX_NAME + 2];
	char *text;
	size_t length, capacity;
	sigjmp_buf stop;
	/* Interrupts left until a jump out of the library is safe; 0 for never. */
	volatile int interrupts_to_jump;
};

static bool is_ascii(const char *text, size_t length)
{
	while (length > 0 && isascii(text[length - 1]))
		length--;
	return length == 0;
}

/* Back-references let a short symbol stand for gigabytes, so printing is cut off. */
static void append(const char *piece, size_t length, void *context)
{
	struct job *job = context;
	size_t taken = MIN(length, job->capacity - 1 - job->length);

	if (taken > 0)
		memcpy(job->text + job->length, piece, taken);
	job->length += taken;
	job->text[job->length] = '\0';
	/* Rust prints text outside ASCII from the heap, which a jump would leak. */
	if (taken < length && job->interrupts_to_jump && is_ascii(piece, length))
		siglongjmp(job->stop, 1);
}

/* Erases the input, so that a demangler fails and frees its memory. Only loops that print go on. */
static void interrupt(void *context)
{
	struct job *job = context;

	memset(job->symbol, 0, sizeof(job->symbol));
	if (job->interrupts_to_jump && --job->interrupts_to_jump == 0)
		siglongjmp(job->stop, 1);
}

static size_t count_any(const char *text, const char *letters)
{
	size_t count = 0;

	for (; (text = strpbrk(text, letters)); text++)
		count++;
	return count;
}

static void print_cxx(struct job *job)
{
	job->interrupts_to_jump = 1;
	job->length = 0;
	/* The library's recursion limit refuses every symbol over 1 KB, so use our own. */
	if (count_any(job->symbol, "IJ") * count_any(job->symbol, "RO") <=
	            MAX_TEMPLATE_REFERENCE_PAIRS &&
	    !cplus_demangle_v3_callback(job->symbol, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append,
	                                job))
		job->length = 0;
}

/* Drops the parameters of "app.sum!(int).sum(int[]) const", but not a template's, after "!". */
static void print_d(struct job *job)
{
	AUTO_FREE char *name = dlang_demangle(job->symbol, 0);
	const char *at = name ? strrchr(name, ')') : NULL;

	for (int depth = 1; at && at > name && depth > 0;) {
		at--;
		depth += (*at == ')') - (*at == '(');
	}
	bool has_parameters = at && at > name && at[-1] != '!' && !strchr(strrchr(at, ')'), '.');
	if (name)
		append(name, has_parameters ? (size_t)(at - name) : strlen(name), job);
}

/* Legacy Rust symbols are also valid C++ symbols, so Rust goes first. */
static void print_demangled(void *context)
{
	struct job *job = context;

	if (job->symbol[1] == 'D') {
		print_d(job);
	} else if (sigsetjmp(job->stop, 0) == 0) {
		job->interrupts_to_jump = RUST_INTERRUPTS;
		if (!rust_demangle_callback(job->symbol, 0, append, job))
			print_cxx(job);
	}
	job->interrupts_to_jump = 0;
}

/* "camlStdlib__List__map_236" is Stdlib.List.map_236, and "$2b" is a "+". */
static void print_ocaml(const char *symbol, char *out, size_t capacity)
{
	const char *last = out + capacity - 1;

	for (const char *at = symbol + strlen("caml"); *at && out < last; out++) {
		if (at[0] == '$' && strspn(at + 1, DIGITS "abcdef") >= 2) {
			*out = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
			at += 3;
		} else if (text_starts_with(at, "__")) {
			*out = '.';
			at += 2;
		} else {
			*out = *at++;
		}
	}
	*out = '\0';
}

static void cut_at(char *text, const char *marker)
{
	char *found = strstr(text, marker);

	if (found && found != text)
		*found = '\0';
}

static bool is_among(const char *word, size_t length, const char *words)
{
	for (const char *at = words; (at = memmem(at, strlen(at), word, length)); at++)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

/* The length of one suffix that GCC, Clang or BOLT adds, with its dot; 0 if this is none. */
static size_t clone_suffix_length(const char *suffix)
{
	static const char numbered[] = " isra constprop part lto_priv clone simdclone __part llvm "
				       "__uniq specialized org ";
	static const char plain[] = " cold warm eh localalias argprom argelim retelim cfi cfi_jt "
				    "default fma bmi bmi2 popcnt ";
	/* Prefixes of the suffixes that target_clones adds. */
	static const char *const features[] = {"avx", "sse", "ssse3", "arch_", "_M"};
	const char *word = suffix + 1;
	size_t length = strcspn(word, ".");

	if (length == 0 || memchr(word, ' ', length))
		return 0;
	bool is_known =
		strspn(word, DIGITS) == length || is_among(word, length, plain) ||
		(word[length] && isdigit(word[length + 1]) && is_among(word, length, numbered));
	for (size_t i = 0; i < ARRAY_LENGTH(features); i++)
		is_known |= text_starts_with(word, features[i]);
	return is_known ? 1 + length : 0;
}

void cut_clone_suffix(char *symbol)
{
	char *first = strchr(symbol, '.');
	const char *at = first;

	if (!first || first == symbol)
		return;
	for (size_t length; *at && (length = clone_suffix_length(at));)
		at += length;
	if (!*at)
		*first = '\0';
}

bool demangle(const char *symbol, char *out, size_t capacity)
{
	struct job job = {.text = out, .capacity = capacity};
	char bare[sizeof(job.symbol)];
	bool is_in_time = true;

	snprintf(bare, sizeof(bare), "%s", symbol);
	cut_at(bare, "@");
	cut_at(bare, ".llvm.");
	cut_at(bare, ".__uniq.");
	if (text_starts_with(bare, "caml") && isupper(bare[strlen("caml")])) {
		print_ocaml(bare, out, capacity);
		return true;
	}
	/* Try twice, since a pause of a virtual machine may count as this thread's CPU time. */
	for (int tries = 0; tries < 2 && bare[0] == '_' && bare[1] && strchr("ZRDG", bare[1]);
	     tries++) {
		memcpy(job.symbol, bare, strlen(bare) + 1);
		job.length = 0;
		is_in_time = run_with_cpu_limit(
			&(struct limited_call){print_demangled, interrupt, &job}, CPU_LIMIT);
		if (is_in_time)
			break;
	}
	if (!is_in_time || job.length == 0)
		snprintf(out, capacity, "%s", bare);
	return is_in_time;
}

/* "_ada_main" is a main program; "shop__total__2" is the second shop.total. */
void demangle_ada(char *symbol)
{
	const char *at = symbol + (text_starts_with(symbol, "_ada_") ? strlen("_ada_") : 0);

	if (!islower(*at))
		return;
	while (*at && !text_equal(at, "TKB")) {
		bool is_separator = text_starts_with(at, "__");
		if (is_separator && !at[2 + strspn(at + 2, DIGITS)])
			break;
		*symbol++ = is_separator ? '.' : *at;
		at += 1 + is_separator;
	}
	*symbol = '\0';
}
