#include "profiles.h"

static bool run(struct cursor input)
{
	return check_reader(read_bcc, input);
}

static void add_seeds(void)
{
	add_text_seed("Sampling at 49 Hertz of all threads\n"
	              "    asm_exc_page_fault\n"
	              "    --\n"
	              "    #1  0x00007f0000001000 void f<int>(int)+0x1f (/a.so+0x10)\n"
	              "    -   app (812)\n"
	              "        3\n"
	              "WARNING: 1 lost\n");
	add_text_seed("Tracing blocked time (us)\n"
	              "    waker: cat 5\n"
	              "    write\n"
	              "    -- --\n"
	              "    read\n"
	              "    target: app 8\n"
	              "    40\n"
	              "  f\n"
	              "  app [8]\n"
	              "  2\n");
	add_text_seed("[10:00:01] Top 10 stacks with outstanding allocations:\n"
	              "\t64 bytes in 1 allocations from stack\n"
	              "\t\t0 [<0000559b4789639f>] grow+0x2f [app]\n");
}

FUZZ_TARGET(bcc, "foreign_add_stack", "output_write")
