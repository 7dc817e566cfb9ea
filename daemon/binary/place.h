/* A position in the source, copied out of a file's own table of lines. */
#pragma once

#include "base/cursor.h"
#include "model/address.h"

struct named_place {
	const char *name, *file;
	uint32_t line, start_line;
	struct elf_addr at; /* An address that has this position. */
};

/* Decodes one place from the output of binary_places(). */
static inline struct named_place place_decode(struct cursor *in)
{
	struct named_place place;

	place.name = cursor_text(in);
	place.file = cursor_text(in);
	place.line = cursor_varint(in);
	place.start_line = cursor_varint(in);
	place.at.v = cursor_varint(in);
	return place;
}
