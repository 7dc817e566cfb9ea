#include "profiles.h"

static bool run(struct cursor input)
{
	return check_reader(read_json, input);
}

static void add_seeds(void)
{
	add_text_seed("{\"nodes\":[{\"id\":1,\"callFrame\":{\"functionName\":\"(root)\"},"
	              "\"children\":[2,3]},\n"
	              "{\"id\":2,\"callFrame\":{\"functionName\":\"f\",\"url\":\"file:///"
	              "a.js\",\"lineNumber\":3}},\n"
	              "{\"id\":3,\"callFrame\":{\"functionName\":\"(idle)\"}}],\n"
	              "\"startTime\":1000,\"endTime\":5000,\"samples\":[2,3,2],\"timeDeltas\":[900,"
	              "-5,1100]}");
	add_text_seed(
		"{\"nodes\":[{\"id\":1,\"callFrame\":{},\"hitCount\":22222},\n"
		"{\"id\":2,\"callFrame\":{},\"parent\":1}],\"startTime\":1,\"endTime\":5000000}");
	add_text_seed(
		"{\"head\":{\"callFrame\":{},\"selfSize\":64,\"children\":[{\"selfSize\":4096}]}}");
}

FUZZ_TARGET(v8, "foreign_add_stack")
