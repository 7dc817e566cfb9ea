/* A position in Go's code, copied out of the file. */
#pragma once

#include "base/cursor.h"
#include "model/address.h"

struct go_named_place {
	const char *name, *file;
	uint32_t line, start_line;
	struct elf_addr at; /* An address that has this position. */
};

/* Of what binary_go_places() has written. */
static inline struct go_named_place go_place_decode(struct cursor *in)
{
	struct go_named_place place;

	place.name = cursor_text(in);
	place.file = cursor_text(in);
	place.line = cursor_varint(in);
	place.start_line = cursor_varint(in);
	place.at.v = cursor_varint(in);
	return place;
}
