/* Function names as other tools print them, respelt as Ember's own so that the two compare. */
#include <ctype.h>

#include "base/text.h"
#include "binary/names/demangle.h"
#include "report/read/foreign.h"
#include "report/read/input.h"

#define SYMBOL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_$." DIGITS
#define STUB_SUFFIX "@plt"
#define RUST_HASH_START "::h"
#define RUST_HASH_DIGITS 16
/* One byte more than a profile keeps, so that it marks a longer name as cut. */
#define NAME_SIZE (EMBER_MAX_NAME + 2)

/* "memcpy@@GLIBC_2.14", but not the unit "getty@tty1.service". */
static void cut_version(char *name)
{
	char *mark = strchr(name, '@');

	if (mark && mark > name &&
	    line_matches(mark + 1 + (mark[1] == '@'), "[A-Z]*[_.][0-9A-Z]*") &&
	    consists_of(mark, SYMBOL_CHARACTERS "@") &&
	    !strpbrk(mark, "abcdefghijklmnopqrstuvwxyz"))
		*mark = '\0';
}

/* Go's "main.part.func1" and "main.cold", and Java's "com.part.Shop", are whole names. */
static void cut_suffix(char *name)
{
	const char *dot = strrchr(name, '.');

	if (dot && !text_equal(name, "main.cold") &&
	    (consists_of(dot + 1, DIGITS) || text_equal(dot, ".cold") ||
	     text_equal(dot, ".localalias")))
		cut_clone_suffix(name);
}

static char *find_rust_hash(char *name)
{
	size_t length = strlen(name), hash_length = strlen(RUST_HASH_START) + RUST_HASH_DIGITS;
	char *hash = name + length - MIN(length, hash_length);

	if (hash == name || !text_starts_with(hash, RUST_HASH_START))
		return NULL;
	return consists_of(hash + strlen(RUST_HASH_START), HEX_DIGITS) ? hash : NULL;
}

/* A C++ demangler leaves Rust's escapes, such as "$LT$", so mangle the name again for Rust's. */
static void finish_rust_name(char *name, char *hash)
{
	AUTO_BUFFER struct buffer symbol = {0};
	char decoded[NAME_SIZE];

	buffer_append(&symbol, "_ZN", 3);
	for (const char *part = name, *end; part; part = *end ? end + 2 : NULL) {
		end = strstr(part, "::") ?: part + strlen(part);
		AUTO_FREE char *counted =
			format_text("%td%.*s", end - part, (int)(end - part), part);
		buffer_append(&symbol, counted, strlen(counted));
	}
	buffer_append(&symbol, "E", 1);
	*hash = '\0';
	if (!consists_of(buffer_text(&symbol), SYMBOL_CHARACTERS))
		return;
	demangle(buffer_text(&symbol), decoded, sizeof(decoded));
	if (!text_starts_with(decoded, "_ZN") && !find_rust_hash(decoded))
		memcpy(name, decoded, strlen(decoded) + 1);
}

/* Where the closing parameter list starts, or NULL. */
static char *find_parameters(char *name)
{
	static const char *const endings[] = {"", " const", " volatile", " const volatile"};
	char *close = strrchr(name, ')');
	bool is_last = false;

	for (size_t i = 0; close && i < ARRAY_LENGTH(endings); i++) {
		if (!text_starts_with(close + 1, endings[i]))
			continue;
		const char *rest = close + 1 + strlen(endings[i]);
		is_last |= !rest[strspn(rest, " &")] || text_starts_with(rest, " [clone ");
	}
	for (size_t at = is_last ? close - name : 0, depth = 0; at > 0; at--) {
		depth += (name[at] == ')') - (name[at] == '(');
		if (depth == 0)
			return name + at;
	}
	return NULL;
}

const char *skip_return_type(const char *name)
{
	const char *start = name;
	int depth = 0;

	if (strstr(name, "thunk to "))
		return name;
	for (const char *at = name; *at; at++) {
		if (depth == 0 && text_starts_with(at, "operator") &&
		    (at == start || at[-1] == ':'))
			break;
		depth += !!strchr("<([{", *at) - !!strchr(">)]}", *at);
		if (depth == 0 && *at == ' ' && at[1] && !text_starts_with(at, " const::"))
			start = at + 1;
	}
	return start;
}

/*
 * Strips the signature from HotSpot's "int app.Cart.total(long)", or from an agent's
 * "Lapp/Cart;.total(J)I". NULL for any other name.
 */
static const char *without_java_signature(char *name)
{
	char *open = strchr(name, '(');

	if (!open || open == name || strchr(". ", open[-1]) ||
	    name + strspn(name, SYMBOL_CHARACTERS " /;:<>[]") != open)
		return NULL;

	bool is_descriptor = line_matches(name, "L*;[.:]*(*");
	if (!is_descriptor && (strchr(name, ':') || !memchr(name, '.', open - name) ||
	                       !text_equal(open + strcspn(open, ")"), ")")))
		return NULL;
	*open = '\0';
	return is_descriptor ? name : skip_return_type(name);
}

/*
 * Strips C++ parameters. It skips "f (a.py)" by its space, and the names of Go and JavaScript by
 * their dots or slashes.
 */
static const char *without_parameters(char *name)
{
	char *open = find_parameters(name);

	if (!open || open[-1] == ' ' || name + strcspn(name, "./") < open)
		return name;
	*open = '\0';
	if (text_equal(name, "operator") || text_ends_with(name, "::operator"))
		*open = '(';
	return open[-1] == '>' ? skip_return_type(name) : name;
}

uint32_t foreign_add_name(struct profile *profile, const char *text, size_t length)
{
	char name[NAME_SIZE + sizeof(STUB_SUFFIX)], decoded[NAME_SIZE];

	if (length >= NAME_SIZE || memchr(text, '\0', length)) {
		AUTO_BUFFER struct buffer copy = {0};
		buffer_append(&copy, text, length);
		return profile_add_text(profile, buffer_text(&copy), length);
	}
	*(char *)mempcpy(name, text, length) = '\0';

	bool is_stub = text_ends_with(name, STUB_SUFFIX);
	if (is_stub)
		name[length - strlen(STUB_SUFFIX)] = '\0';
	cut_version(name);
	if (consists_of(name, SYMBOL_CHARACTERS)) {
		cut_suffix(name);
		demangle(name, decoded, sizeof(decoded));
		memcpy(name, decoded, strlen(decoded) + 1);
	} else if (find_rust_hash(name)) {
		finish_rust_name(name, find_rust_hash(name));
	} else {
		const char *bare = without_java_signature(name) ?: without_parameters(name);
		memmove(name, bare, strlen(bare) + 1);
	}
	if (is_stub)
		memcpy(name + strlen(name), STUB_SUFFIX, sizeof(STUB_SUFFIX));
	return profile_add_string(profile, name);
}
