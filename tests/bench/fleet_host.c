/* Usage: fleet_host FOLDER. Leaves there the last ten minutes of a made-up host, as history. */
#include "../unit/generated_host.h"
#include "store/history.h"

#define SHAPE ((struct host_shape){4, 49, .processes = 20, .threads_each = 4, .stacks = 20000})

int main(int count, char **words)
{
	AUTO_HOST struct generated_host host = generated_host(SHAPE);
	struct history_settings settings = {0};
	struct history *history;
	struct error error = {"give a folder"};
	int64_t now = wall_now();

	options_init(&history_options, &settings);
	if (count != 2 || history_open(words[1], &settings, &history, &error) < 0) {
		fprintf(stderr, "%s\n", error.message);
		return EXIT_FAILURE;
	}
	history_add(history, host_samples(&host, (struct span){now - 10 * MINUTE, now}));
	history_close(history);
	return EXIT_SUCCESS;
}
