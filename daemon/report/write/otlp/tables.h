/* OTLP's dictionary. Entries are interned as packed bytes, so none repeats. Index 0 is "unset". */
#pragma once

#include "profile/profile.h"
#include "report/write/otlp/otlp.pb-c.h"

struct otlp_tables {
	const struct profile *profile; /* Whose stacks are added. */
	struct intern locations, functions, links, strings, attributes, stacks;
	struct intern modules; /* Mappings are packed last, once their limits are known. */
	VECTOR(uint64_t) mapping_limits;
	struct intern frame_runs; /* A frame and those inlined into it, */
	VECTOR(int32_t) run_locations; /* and the location of each such run. */
	struct buffer packed;
};

void otlp_tables_init(struct otlp_tables *tables, const struct profile *profile);
void otlp_tables_deinit(struct otlp_tables *tables);

/* Interns any message in any table, and gives its index. */
int32_t otlp_intern(struct otlp_tables *tables, struct intern *table,
                    const ProtobufCMessage *message);
int32_t otlp_add_string(struct otlp_tables *tables, const char *text);
int32_t otlp_add_attribute(struct otlp_tables *tables, const char *key, Otlp__Value value);
int32_t otlp_add_stack(struct otlp_tables *tables, struct stack stack);

/* Writes the part of a request that is the dictionary. Nothing may be added afterwards. */
void otlp_put_tables(struct otlp_tables *tables, FILE *out);
/* May be called repeatedly: concatenated protobuf messages parse as one request. */
void otlp_put_request(const Otlp__Request *request, FILE *out);

static inline Otlp__Value otlp_text(const char *text)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	value.kind_case = OTLP__VALUE__KIND_TEXT;
	value.text = (char *)text;
	return value;
}
