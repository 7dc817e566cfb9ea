/*
 * Many names, of which few are ever asked for. Neighbours mostly share a prefix, so each is stored
 * without the prefix that it shares with the one before. A zeroed list is empty and ready.
 */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"

#define LISTED_NAME_SIZE 640

struct name_list {
	struct buffer bytes;
	VECTOR(uint32_t) block_starts;
	uint32_t count;
	char last[LISTED_NAME_SIZE];
};

void name_list_deinit(struct name_list *list);
/* Gives its number. A name that is too long is cut. */
uint32_t name_list_add(struct name_list *list, const char *name);
void name_list_get(const struct name_list *list, uint32_t number, char ret[LISTED_NAME_SIZE]);
