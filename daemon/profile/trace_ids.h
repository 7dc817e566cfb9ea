/* The ids of the request that a sample belongs to, as W3C Trace Context has them. */
#pragma once

#include "profile/key_values.h"

/* Zeros stand for none. */
struct trace_ids {
	uint8_t trace[16], span[8];
};

static inline bool trace_ids_are_set(const struct trace_ids *ids)
{
	return memcmp(ids, &(struct trace_ids){0}, sizeof(*ids)) != 0;
}

bool is_trace_key(const char *key); /* True for the span id's key too. */
/* Hex digits in either case; dashes and leading zeros are ignored. False leaves `ret` alone. */
bool trace_id_parse(struct cursor text, uint8_t *ret, size_t size);

/* To and from the pairs of key_values.h. */
void trace_ids_add(struct buffer *pairs, const struct trace_ids *ids);
struct trace_ids trace_ids_in(const char *pairs);
