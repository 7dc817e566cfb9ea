#include "profiles.h"

static bool run(struct cursor input)
{
	return check_reader(read_json, input);
}

static void add_seeds(void)
{
	add_written_seeds("speedscope");
	add_text_seed(
		"{\"shared\":{\"frames\":[{\"name\":\"main\"},{\"name\":\"f\",\"file\":\"a.py\","
		"\"line\":7}]},\n"
		"\"profiles\":[{\"type\":\"evented\",\"name\":\"a\",\"unit\":\"seconds\","
		"\"events\":[\n"
		"{\"type\":\"O\",\"frame\":0,\"at\":0},{\"type\":\"C\",\"frame\":0,\"at\":2.5}]},\n"
		"{\"type\":\"sampled\",\"unit\":\"seconds\",\"samples\":[[0,1]],\"weights\":[1]}]"
		"}");
}

FUZZ_TARGET(speedscope, "foreign_add_stack")
