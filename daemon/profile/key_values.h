/*
 * Pairs with any keys, as one text in the spelling of a URL's query: "tenant=a&route=%2Fcart".
 * Custom labels are such a text, interned; so are a row's attributes, not interned.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/cursor.h"

/* Their values are 32 and 16 hex digits, in lower case: see trace_ids.h. */
#define TRACE_ID_KEY "trace_id"
#define SPAN_ID_KEY "span_id"
/* Marks a sample whose own labels could not all be read, so that it does not seem unlabelled. */
#define UNREAD_KEY "unread_labels"

/* Appends a pair, unsorted. False, with no change, if the text would pass EMBER_MAX_NAME bytes. */
bool key_values_add(struct buffer *pairs, const char *key, const char *value);
bool key_values_add_bytes(struct buffer *pairs, struct cursor key, struct cursor value);
/* The key's first value, safe to show, or NULL. The caller frees it. */
char *key_values_find(const char *pairs, const char *key);

struct key_value {
	char *key, *value; /* Safe to show. */
};

struct key_value_list {
	struct key_value *items;
	size_t count, capacity;
};

void key_value_list_deinit(struct key_value_list *list);
#define AUTO_KEY_VALUES __attribute__((cleanup(key_value_list_deinit)))

/* Appends the pairs whose keys the list lacks. */
void key_values_split(const char *pairs, struct key_value_list *list);
const char *key_value_list_find(const struct key_value_list *list, const char *key); /* Or NULL. */
