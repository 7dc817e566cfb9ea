#include "base/text.h"

#include <stdint.h>

/* Code points that are invalid, or special to terminals, XML or line-based formats. */
static bool is_unsafe(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || (code >= 0xd800 && code <= 0xdfff) ||
	       code == 0xfffe || code == 0xffff || code > 0x10ffff;
}

/* The length of the character at `bytes`, or 0 if it is broken or unsafe. */
static size_t safe_character(const uint8_t *bytes, size_t left)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

	if (bytes[0] < 0x80)
		return !is_unsafe(bytes[0]);
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > left)
		return 0;
	uint32_t code = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	return code >= smallest[length] && !is_unsafe(code) ? length : 0;
}

size_t text_clean(char *out, size_t capacity, const char *text, size_t length)
{
	bool cut = length >= capacity;
	size_t room = cut ? capacity - sizeof(TEXT_CUT_MARK) : length;
	size_t used = 0;

	while (used < room) {
		size_t size = safe_character((const uint8_t *)text + used, length - used);
		if (used + size > room)
			break;
		if (size == 0)
			out[used++] = '?';
		for (; size > 0; size--, used++)
			out[used] = text[used];
	}
	out[used] = '\0';
	return cut ? (size_t)(stpcpy(out + used, TEXT_CUT_MARK) - out) : used;
}

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);

	return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
