/* Which runtimes' walks a BPF object is loaded with. This compiles for BPF and the collector. */
#pragma once

#include <linux/types.h>

struct walk_choice {
	__u32 loaded, refused; /* A bit for each runtime. */
	__u32 may_have_successor; /* See successor.h. */
};
