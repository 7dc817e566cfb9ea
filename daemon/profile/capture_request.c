#include "profile/capture_request.h"

#include "base/clock.h"
#include "ember/defaults.h"
#include "ember/limits.h"

#define SPELLED(number) #number
#define AS_TEXT(number) SPELLED(number)

const struct option_group capture_options = {
	"How to sample",
	(const struct option_spec[]){
		{"seconds", "duration", .argument = "D", .help = "for this long, up to an hour",
                 .initial = AS_TEXT(EMBER_DEFAULT_CAPTURE_SECONDS), .min = MILLISECOND,
                 .max = EMBER_MAX_CAPTURE_SECONDS * SECOND,
                 FIELD(option_duration, capture_request, duration)},
		{"frequency", .letter = 'F', .argument = "HZ",
                 .help = "samples a second on each CPU",
                 .initial = AS_TEXT(EMBER_DEFAULT_CAPTURE_FREQUENCY), .min = 1,
                 .max = EMBER_MAX_FREQUENCY, FIELD(option_integer, capture_request, frequency)},
		{"jvm-perfmap", .help = "ask JVMs of unknown versions to write their maps",
                 FIELD(option_flag, capture_request, asks_for_maps)},
		{0},
	},
};
