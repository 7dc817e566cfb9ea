/* Usage: wide_history FOLDER. Writes a recent minute of a made-up host, and prints its range. */
#include "../unit/generated_host.h"
#include "store/history.h"

/* A few differ only in their call sites, and so merge by name. */
#define STACKS 100100

int main(int argc, char **argv)
{
	struct host_shape shape = {64, 49, .processes = 200, .threads_each = 1, .stacks = STACKS};
	AUTO_HOST struct generated_host host = generated_host(shape);
	int64_t start = wall_now() / MINUTE * MINUTE - 2 * MINUTE;
	struct history_settings settings = {0};
	struct history *history;
	struct error error = {"usage: wide_history FOLDER"};

	options_init(&history_options, &settings);
	settings.max_memory = 512 * MIB;
	if (argc != 2 || history_open(argv[1], &settings, &history, &error) < 0) {
		fprintf(stderr, "%s\n", error.message);
		return EXIT_FAILURE;
	}
	host_samples(&host, (struct span){start, start + MINUTE});
	/* The rare stacks would otherwise go unsampled. */
	for (uint32_t stack = 1; stack <= STACKS; stack++) {
		struct row *row = &host.profile->rows.items[stack];
		row->stack = stack;
		row->labels = host.label_sets[(size_t)(stack % shape.processes) * shape.cpus];
	}
	history_add(history, host.profile);
	history_close(history);
	printf("%s %s\n", format_unix_time(start).text, format_unix_time(start + MINUTE).text);
	return EXIT_SUCCESS;
}
