/* What `emberctl top` shows, and what its keys do. */
#pragma once

#include "output/terminal.h"
#include "report/output.h"

#define MAX_FILTER 128

struct process_key {
	uint32_t pid;
	char host[64];
};

/* Starts zeroed but for `output`, whose order and filters the keys change. */
struct top_screen {
	struct output_options *output;
	struct profile *profile; /* Owned. */
	struct error trouble; /* Why the profile is stale; empty while it is not. */
	bool paused;
	char function_filter[MAX_FILTER], process_filter[MAX_FILTER]; /* Each narrows a table. */
	char *editing; /* The filter that is being typed, or NULL. */
	struct process_key chosen; /* The process whose functions are shown; pid 0 for all. */
	int process_step; /* -1 or 1 after Up or Down; the next draw applies it to `chosen`. */
	size_t first_function, page_length;
};

void top_screen_draw(struct top_screen *screen, struct terminal_size size, FILE *out);
/* Returns false to quit. */
bool top_screen_handle_key(struct top_screen *screen, int key);
