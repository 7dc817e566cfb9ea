/* The options of alloc captures. */
#include "sample/capture_request.h"
#include "sample/triggers/heap/heap_types.h"

static const struct option_spec specs[] = {
	{"malloc", .help = "in a JVM, Node.js or Go, probe malloc instead of the runtime's heap",
         FIELD(option_flag, heap_parameters, probes_malloc)},
	{0},
};

const struct parameter_table alloc_parameters = {
	{"For alloc", specs}, 1U << PROFILE_ALLOC, "alloc"};
