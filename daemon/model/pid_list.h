#pragma once

#include <stddef.h>
#include <stdint.h>

struct pid_list {
	uint32_t *items;
	size_t count, capacity;
};
