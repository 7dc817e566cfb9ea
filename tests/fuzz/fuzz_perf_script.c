#include "profiles.h"

static bool run(struct cursor input)
{
	return check_reader(read_perf_script, input);
}

static void add_seeds(void)
{
	add_written_seeds("perf-script");
	add_text_seed("my app 12 [001] K 2026-12-25 14:05:00.1 5.25: 1000 cycles:ppp:\n"
	              "\tffffffff81000010 do_read+0x1f ([kernel.kallsyms])\n"
	              "\t4010 helper (inlined)\n"
	              "  app.c:12\n"
	              "\t4020 [unknown] (/bin/app (deleted))\n"
	              "\n"
	              "app -1/-1 6.5: page-faults: 7f00 f (/tmp/perf-1.map)\n"
	              "app 12 7.0: PERF_RECORD_EXIT\n");
	add_text_seed(
		"#1 job 19005          3 cpu_core/cycles/u:     7ffe7ffb4d70 [unknown] ([stack])"
		" ffffffff81d1803e _ZN1a1bEv+0x1e (/a.so) ABI:2    AX:0x1 4K\n");
	add_text_seed("dd 19005\n"
	              "\t          3c003a _$LT$a..B$GT$::new::hcd1c44cd143417f6 (/a)\n"
	              "\t          38e1c0 std::pair<a, b> f<int>(int) const (/a)\n"
	              "               0 N/A\n");
}

FUZZ_TARGET(perf_script, "foreign_add_stack", "output_write")
