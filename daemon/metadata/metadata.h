/*
 * A cgroup's path gives only a container's id and a pod's uid. Metadata is the table of their
 * names, which come from the host's files and from the Kubernetes API server. Both sources hand
 * over descriptions: a JSON object that has, by id, an object of the fields below.
 */
#pragma once

#include <jansson.h>
#include <uthash.h>

#include "profile/profile.h"

#define METADATA_FIELDS(X) X(name) X(namespace) X(workload) X(service)
#define MAX_METADATA_ID 64

enum metadata_source {
	SOURCE_NONE,
	SOURCE_FILES,
	SOURCE_API_SERVER
};

/* Of a container or a pod. */
struct metadata_entry {
	char id[MAX_METADATA_ID + 1];
#define DECLARE_FIELD(field) char *field; /* NULL if unknown. */
	METADATA_FIELDS(DECLARE_FIELD)
	enum metadata_source source;
	int64_t first_sampled, last_used; /* Monotonic. */
	int lookups; /* In the host's files. */
	bool is_being_looked_up;
	UT_hash_handle hh;
};

/* Starts zeroed. */
struct metadata {
	struct metadata_entry *entries;
	/* What metadata_label() has changed. */
	uint32_t string_count;
	VECTOR(struct original_labels {
		uint32_t id;
		struct labels labels;
	})
	originals;
};

void metadata_deinit(struct metadata *metadata);

/* Finds or adds an entry, evicting the least recently used. It is valid until the next addition. */
struct metadata_entry *metadata_entry(struct metadata *metadata, const char *id);
/* Stores the names; the API server's override those from files. True if any name changed. */
bool metadata_take(struct metadata *metadata, json_t *descriptions, enum metadata_source source);

/*
 * Puts the names into these label sets until metadata_unlabel() undoes it. Nothing may be added to
 * the profile meanwhile. The change is temporary because the profile's ids must keep matching the
 * collector's.
 */
void metadata_label(struct metadata *metadata, struct profile *profile, const uint32_t *label_sets,
                    size_t count);
void metadata_unlabel(struct metadata *metadata, struct profile *profile);
