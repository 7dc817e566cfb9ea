#include "profiles.h"

static bool run(struct cursor input)
{
	return check_reader(read_bpftrace, input);
}

static void add_seeds(void)
{
	add_text_seed("Attaching 1 probe...\n"
	              "@[]: 1\n"
	              "@[\n"
	              "    _ZN1a1bEv+12\n"
	              "    main+3\n"
	              "]: 5\n");
	add_text_seed("@a[app, 7,\n"
	              "\t7f31ad5559cd read+13 (/lib/libc.so.6)\n"
	              ",\n"
	              "\tffffffff81ee9326 entry_SYSCALL_64+70\n"
	              ", x]: 2\n"
	              "@h[\n"
	              "    f+1\n"
	              "]:\n"
	              "[2, 4) 1 |@|\n");
}

FUZZ_TARGET(bpftrace, "foreign_add_stack", "output_write")
