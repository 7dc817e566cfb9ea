#include "profiles.h"

static bool run(struct cursor input)
{
	return check_reader(read_folded, input);
}

static void add_seeds(void)
{
	add_written_seeds("folded annotate");
	add_text_seed("\xef\xbb\xbf# words\r\napp;main;-;read;--;wake_[k] 1.5e2\r\n");
	add_text_seed("[libc.so.6];0x1a40;[unknown];f (a.py:3);[truncated];g_[1] 3 4\n[lost] 2");
}

FUZZ_TARGET(folded, "foreign_add_stack", "output_write")
