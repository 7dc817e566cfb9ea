#include "generated.h"

static bool run(struct cursor input)
{
	return check_jit_file(&perf_map_format, input);
}

static void add_seeds(void)
{
	add_text_seed("7f0000001000 40 JS:*work /srv/app.js:10:14\n"
	              "7f0000001020 b py::Cart.total:/srv/cart.py\n"
	              "7f0000000ff0 20 Builtin:LoadIC\n");
	add_text_seed("\xef\xbb\xbf"
	              "0x1000 0x80\tlong Split.hot(long)\r\n0x2000 0x10 Interpreter\r\n30");
}

FUZZ_TARGET(perf_map, "code_index_add", "runtime_describe")
