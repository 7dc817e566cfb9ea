/* Records of one type, found by a key of fixed size. A zeroed table is empty and ready. */
#pragma once

#include "base/intern.h"
#include "base/memory.h"

#define RECORDS(type)                \
	struct {                     \
		struct intern keys;  \
		VECTOR(type) values; \
	}

/* NULL if there is none. */
#define RECORD_FIND(records, key)                                                   \
	({                                                                          \
		uint32_t found = intern_find(&(records).keys, &(key), sizeof(key)); \
		found == INTERN_ABSENT ? NULL : &(records).values.items[found];     \
	})

/* Adds a zeroed record if the key has none. The pointer is valid until the next addition. */
#define RECORD_GET(records, key)                                                                 \
	({                                                                                       \
		uint32_t found = intern_add(&(records).keys, &(key), sizeof(key));               \
		if (found == (records).values.count)                                             \
			VECTOR_PUSH((records).values, (__typeof__(*(records).values.items)){0}); \
		&(records).values.items[found];                                                  \
	})

#define RECORDS_MEMORY(records)           \
	(intern_memory(&(records).keys) + \
	 (records).values.capacity * sizeof(*(records).values.items))

#define RECORDS_DEINIT(records) (intern_deinit(&(records).keys), free((records).values.items))
