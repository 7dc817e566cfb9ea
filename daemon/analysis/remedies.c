#include "analysis/remedies.h"

#define GRANT_FILES                                                                              \
	"Run emberd with CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE. A "     \
	"program that "                                                                          \
	"is deleted as soon as it ends, or lies on a FUSE mount without allow_other, stays out " \
	"of reach."
#define CODE_GONE                                                                             \
	{                                                                                     \
		"Generated code was freed, or its process ended, before it could be read.",   \
			"A few such samples are normal. If there are many, give the runtime " \
			"a larger code cache."                                                \
	}
#define FASTER_FILES \
	"Check the file system that holds it for stalls, such as an NFS server that is down."

static const struct remedy remedies[GAP_LIMIT] = {
	[GAP_NO_UNWIND_RULES] = {"Some of its code has neither unwind rules nor a frame pointer.",
                                 "Build it with -fasynchronous-unwind-tables, keep .eh_frame when "
                                 "stripping, and give hand-written assembly .cfi directives."},
	[GAP_UNSUPPORTED_RULE] =
		{"Its unwind rules need an expression or a register that a sample does not have.",
                 "Build that code with -fno-omit-frame-pointer."},
	[GAP_STACK_NOT_COPIED] = {"The stack goes past what is copied (128 KB with bpf, 64 KB "
                                  "with perf), is swapped out, or continues on another stack.",
                                  "Use the bpf sampler, and build with -fno-omit-frame-pointer so "
                                  "that the kernel can follow the rest."},
	[GAP_TOO_MANY_FRAMES] =
		{"The stack is deeper than 1,024 frames; those nearest the leaf are kept.",
                 "Use --reverse to merge such stacks from their leaves, and look for runaway "
                 "recursion."},
	[GAP_RECORD_TOO_SHORT] =
		{"Go keeps only the innermost frames in its heap records: 32, or 128 since Go "
                 "1.23.",
                 "Start the program with GODEBUG=profstackdepth=1024, or use --type alloc."},
	[GAP_BAD_FRAME] =
		{"Its unwind rules led to a frame that cannot be right, as at a switch of stacks.",
                 "Mark the first frame of each coroutine with .cfi_undefined on the return "
                 "address, and check the .cfi directives of any assembly."},
	[GAP_RETURN_UNMAPPED] = {"A return address lay outside all known code.",
                                 "Check the .cfi directives of its assembly, and have any code "
                                 "that it generates keep frame pointers."},
	[GAP_RULES_UNREADABLE] = {"The file could not be opened, so its unwind rules are unknown.",
                                  GRANT_FILES},
	[GAP_RULES_LATE] = {"Reading the file took longer than its samples could wait.",
                            FASTER_FILES},
	[GAP_JIT_NO_FRAME_POINTER] =
		{"Its generated code keeps no frame pointer, and has no unwind rules.",
                 "Turn on its code generator's option for frame pointers."},
	[GAP_FOREIGN_ABI] = {"It is a 32-bit program whose stack could not be followed.",
                             "Build it with -fasynchronous-unwind-tables, or for 64 bits."},
	[GAP_INTERPRETER_CHAIN] =
		{"The interpreter's frames were half built, unreadable or too many.",
                 "A few such samples are normal. If there are many, turn on the runtime's option "
                 "for perf."},
	[GAP_RULES_GONE] = CODE_GONE,
	[GAP_NO_SYMBOL] =
		{"No symbol covers these addresses: it is stripped, and no debug file was found.",
                 "Install its debug symbols (a -dbgsym, -dbg or -debuginfo package), or name a "
                 "debuginfod server in the config."},
	[GAP_NO_MAPPING] = {"The address lay in no known mapping: records were lost, or the "
                            "process ended before /proc could be read.",
                            "If it keeps happening, see process_records_lost in emberctl status "
                            "--json, and do not limit emberd's CPU time."},
	[GAP_FILE_UNREADABLE] = {"The file could not be opened.", GRANT_FILES},
	[GAP_FILE_CHANGED] = {"The file was written over after the samples were taken.",
                              "Install new versions by renaming them into place, as install and "
                              "package managers do."},
	[GAP_FILE_CORRUPT] = {"Its ELF tables are damaged, or the file was cut short.",
                              "Install the file again, and restart the program."},
	[GAP_NAME_LATE] = {"Reading the file took longer than its samples could wait.",
                           FASTER_FILES},
	[GAP_DEBUG_FILE_MISMATCH] = {"Its debug file belongs to another build, and was refused.",
                                     "Install the debug symbols of exactly this version."},
	[GAP_KERNEL_HIDDEN] =
		{"The kernel hides its addresses from the daemon, so kernel time is one frame.",
                 "Run sysctl kernel.kptr_restrict=1, and give emberd CAP_SYSLOG."},
	[GAP_JIT_NO_MAP] = {"It runs generated code, and has written no map of it.",
                            "Turn on its code generator's option for a perf map "
                            "(/tmp/perf-PID.map) or a jitdump."},
	[GAP_JIT_NOT_IN_MAP] =
		{"Its map has no entry for this generated code.",
                 "Have its code generator list all of its code in the map, stubs included."},
	[GAP_JIT_MAP_STALE] = {"Its /tmp/perf-PID.map is older than the process: an earlier one "
                               "with that pid left it.",
                               "Delete the old map, and have the runtime write its own."},
	[GAP_JIT_MAP_WRONG_OWNER] =
		{"Its /tmp/perf-PID.map belongs to another user, and was ignored.",
                 "Delete that map, or chown it to the user of the process."},
	[GAP_JIT_MAP_NOT_A_FILE] =
		{"Its /tmp/perf-PID.map is a link, a FIFO or a device, and was ignored.",
                 "Delete it, and have the runtime write a regular file."},
	[GAP_JIT_CODE_GONE] = CODE_GONE,
	[GAP_CODE_GONE] =
		{"The runtime had freed the code, or had ended, before its name could be read.",
                 "A few such samples are normal. If there are many, do not limit emberd's CPU "
                 "time."},
	[GAP_RUNTIME_UNSUPPORTED] =
		{"Ember cannot read this runtime's frames, so stacks show the interpreter and the "
                 "native code that it calls, but none of the program's functions.",
                 "Use the runtime's own profiler."},
	[GAP_RUNTIME_OPTION] =
		{"Its interpreter runs the program's functions, and does not tell which.",
                 "Turn on the runtime's option for perf."},
	[GAP_RUNTIME_UNREAD] =
		{"The interpreter's frames were not read: its executable or its runtime was new to "
                 "the daemon, or it was entering or leaving a function.",
                 "A few such samples are normal."},
	[GAP_RUNTIME_REFUSED] = {"This kernel did not accept the BPF code that reads its frames.",
                                 "Report this with the log of emberd under EMBER_DEBUG_BPF=1."},
	[GAP_FRAMES_IN_HEAP] =
		{"A virtual thread that resumes leaves its outer frames in the "
                 "heap, until it returns to them. Erlang's are there while it runs C, "
                 "and only the bpf sampler reads them.",
                 "Use --reverse to merge such stacks from their leaves."},
	[GAP_JIT_INTERPRETER] =
		{"The running function had not been compiled, so it shows as the interpreter.",
                 "Let the program warm up."},
	[GAP_RING_FULL] = {"The collector fell behind, and the kernel's ring filled up.",
                           "Do not stop or throttle emberd (CPUQuota, a CPU limit), and sample at "
                           "a lower rate or with a selector."},
	[GAP_OVER_BUDGET] =
		{"There were more distinct stacks than memory was allowed for; their totals were "
                 "kept.",
                 "Raise sampling.cache_size, or take a shorter capture with a selector."},
};

struct remedy gap_remedy(enum gap_reason gap)
{
	if (remedies[gap].why)
		return remedies[gap];
	return (struct remedy){"The profile does not record why.",
	                       "Take it again with this release of Ember."};
}
