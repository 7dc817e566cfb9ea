/*
 * Pairs with any keys, as one text in the spelling of a URL's query: "tenant=a&route=%2Fcart".
 * Custom labels are such a text, interned; so are a row's attributes, not interned.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Only the same order gives the same text. False, and no change, past EMBER_MAX_NAME bytes. */
bool key_values_add(struct buffer *pairs, const char *key, const char *value);
/* The key's first value, safe to show, or NULL. The caller frees it. */
char *key_values_find(const char *pairs, const char *key);
