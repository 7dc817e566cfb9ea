/* What `emberctl top` shows, and what its keys do. */
#pragma once

#include "output/terminal.h"
#include "report/output.h"

struct process_key {
	uint32_t pid;
	char host[64];
};

/* Text that narrows a table as it is typed. */
struct top_filter {
	char text[128];
};

/* Starts zeroed but for `output`, whose order and filters the keys change. */
struct top_screen {
	struct output_options *output;
	struct profile *profile; /* Owned. */
	struct error trouble; /* Why the profile is stale; empty while it is not. */
	bool paused;
	struct top_filter function_filter, process_filter;
	struct top_filter *editing; /* NULL unless one of them is being typed. */
	struct process_key chosen; /* The process whose functions are shown; pid 0 for all. */
	int process_step; /* A move of `chosen` that the next drawing makes. */
	size_t first_function, page_length;
};

void top_screen_draw(struct top_screen *screen, struct terminal_size size, FILE *out);
/* Returns false to quit. */
bool top_screen_handle_key(struct top_screen *screen, int key);
