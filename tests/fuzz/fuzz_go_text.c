#include "profiles.h"

static bool run(struct cursor input)
{
	return check_reader(read_go_text, input);
}

static void add_seeds(void)
{
	add_text_seed("goroutine profile: total 8\n"
	              "7 @ 0x10 0x20\n"
	              "# labels: {}\n"
	              "#\t0x10\tsync.(*Mutex).Lock+0xf\t/go/mutex.go:46\n"
	              "#\t0x20\tmain.wait+0xe\t/a.go:35\n"
	              "\n"
	              "1 @ 0x0\n"
	              "#\t0x0\n");
}

FUZZ_TARGET(go_text, "foreign_add_stack", "output_write")
