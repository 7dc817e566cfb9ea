/* The options of alloc captures. */
#include "sample/capture_request.h"
#include "sample/triggers/heap/heap_types.h"

static const struct option_spec specs[] = {
	{"malloc", .help = "probe malloc even where a runtime has a heap of its own",
         FIELD(option_flag, heap_parameters, probes_malloc)},
	{0},
};

const struct parameter_table alloc_parameters = {
	{"For alloc", specs}, 1U << PROFILE_ALLOC, "alloc"};
