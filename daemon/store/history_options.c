#include "store/history.h"

static const char *const storage_names[] = {"disk", "memory", NULL};

const struct option_group history_options = {
	"history",
	(const struct option_spec[]){
		{"max_age", .argument = "DURATION", .help = "how long samples are kept",
                 .initial = "7d", FIELD(option_duration, history_settings, max_age), .min = SECOND},
		{"max_size", .argument = "SIZE",
                 .help = "the most that history may take; wins over age", .initial = "1G",
                 FIELD(option_size, history_settings, max_size), .min = MIB},
		{"exact_age", .argument = "DURATION",
                 .help = "how long samples keep their millisecond, thread id and CPU",
                 .initial = "2h", FIELD(option_duration, history_settings, exact_age),
                 .min = SECOND},
		{"fine_age", .argument = "DURATION",
                 .help = "how long times are kept to 10 s, before that becomes 5 minutes",
                 .initial = "2d", FIELD(option_duration, history_settings, fine_age),
                 .min = SECOND},
		{"save_interval", .argument = "DURATION",
                 .help = "the shortest pause between saves of new samples", .initial = "5s",
                 FIELD(option_duration, history_settings, save_interval), .min = 10 * MILLISECOND,
                 .max = DAY},
		{"storage", .argument = "disk|memory", .help = "where history is kept",
                 .initial = "disk", FIELD(option_choice, history_settings, storage),
                 .choices = storage_names},
		{"max_memory", .argument = "SIZE",
                 .help = "the most that unsaved samples, or history in memory, may take",
                 .initial = "16M", FIELD(option_size, history_settings, max_memory), .min = MIB,
                 .max = 512 * MIB},
		{0},
	},
};
