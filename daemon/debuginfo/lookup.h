/*
 * Requests about one module at a time, across a socket, to a helper that can read every file. Each
 * has a time limit, so a file that stalls delays no other.
 */
#pragma once

#include "base/buffer.h"
#include "debuginfo/places.h"

enum lookup_kind {
	LOOKUP_FILES, /* The answer is module_files_identity, as a varint. */
	LOOKUP_NAMES, /* The same, then a text for each address: "" where it has no name. */
	LOOKUP_PACKAGE, /* The members of struct package_advice: two texts and a varint. */
	LOOKUP_KIND_COUNT,
};

struct lookup_question {
	enum lookup_kind kind;
	struct wanted_module module;
	const uint64_t *addresses;
	size_t address_count;
};

/* Answers come in the order of the requests. After a failure the socket is of no more use. */
bool lookup_send(int socket, const struct lookup_question *question, int64_t time_limit);
bool lookup_receive(int socket, struct buffer *ret); /* Within the last request's time limit. */
/* Answers until the socket is closed. */
void lookup_serve(int socket, const struct places *places);
