/* profile_enrich across a socket, so that the resident daemon never holds debug data. */
#pragma once

#include "debuginfo/enrich.h"

struct symbol_settings {
	char *debuginfod; /* NULL while unset. */
	int64_t debuginfod_cache_size;
};

/* The [symbols] section of the config. */
extern const struct option_group symbol_options;

/* URLs, separated by spaces, for a `char *` field. */
extern const struct option_type option_debuginfod_urls;

/* Client and server. A socket carries one request and its answer. -ETIME if its timeout passes. */
int enrichment_ask(int socket, const struct profile *profile, bool with_lines, struct profile **ret,
                   struct error *error);
int enrichment_serve(int socket, const struct places *places, struct error *error);
