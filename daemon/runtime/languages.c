#include "runtime/languages.h"

#include <fnmatch.h>

#include "base/text.h"

#define LUA_ENTRIES "lua_call lua_callk lua_pcall lua_pcallk lua_cpcall lua_resume"

const struct language languages[] = {
	{0},
	{
		"JavaScript",
		.files = "node nodejs libnode.so*",
		.loops = "Builtin[s:]*InterpreterEntryTrampoline",
		.gap = GAP_RUNTIME_OPTION,
		.frames_fix = "Start node with --interpreted-frames-native-stack, on its command "
			      "line or in NODE_OPTIONS.",
		.map_fix = "Start node with --perf-basic-prof, not "
			   "--perf-basic-prof-only-functions.",
		.runtime = &node_runtime,
	},
	{
		"Python",
		.loops = "_PyEval_EvalFrameDefault*",
		.entries = "PyEval_EvalCode",
		.gap = GAP_RUNTIME_UNREAD,
		.frames_fix = "A few such samples are normal, and so are those of an executable's "
			      "first second. For sub-interpreters, start Python 3.12 or later "
			      "with -X perf.",
		.runtime = &python_runtime,
	},
	{
		"Java",
		.files = "libjvm.so",
		.frames_fix = "The JVM compiles a method once it is hot: let it warm up, and leave "
			      "out -Xint.",
		.map_fix = "Have the map written again: use emberctl capture --jvm-perfmap, or set "
			   "jvm_perfmap_interval under [runtimes] in the config.",
		.frame_pointer_fix = "Start java with -XX:+PreserveFramePointer.",
		.runtime = &hotspot_runtime,
	},
	{
		"Perl",
		.files = "perl perl5* libperl.so*",
		.loops = "Perl_runops_*",
		.gap = GAP_RUNTIME_UNSUPPORTED,
		.frames_fix = "For the time in each sub, run the program under perl -d:NYTProf.",
	},
	{
		"Ruby",
		.files = "ruby ruby[0-9]* libruby*.so*",
		.loops = "vm_exec_core rb_vm_exec",
		.entries = "ruby_run_node ruby_exec_node rb_eval_string*",
		.gap = GAP_RUNTIME_UNSUPPORTED,
		.frames_fix = "For the time in each method, use rbspy or the stackprof gem.",
		.map_fix = "Start Ruby 3.3 or later with --yjit-perf.",
		.frame_pointer_fix = "Start Ruby 3.3 or later with --yjit-perf.",
	},
	{
		"PHP",
		.files = "php php[0-9]* php-fpm* php-cgi* libphp*.so*",
		.loops = "execute_ex",
		.entries = "zend_execute zend_call_function",
		.gap = GAP_RUNTIME_UNSUPPORTED,
		.frames_fix = "For the time in each function, use phpspy or the Excimer extension.",
		.map_fix = "Set opcache.jit_debug=16 in php.ini, which has PHP's JIT write a map.",
	},
	{
		"Lua",
		.files = "lua lua5* liblua.so* liblua5*.so* liblua-5*.so*",
		.loops = "luaV_execute",
		.entries = LUA_ENTRIES,
		.gap = GAP_RUNTIME_UNSUPPORTED,
		.frames_fix = "For the time in each function, use a profiler inside the program, "
			      "built on debug.sethook.",
	},
	{
		"LuaJIT",
		.files = "luajit luajit-* libluajit*.so*",
		.loops = "lj_BC_* lj_vm_* lj_ff_*",
		.entries = LUA_ENTRIES,
		.gap = GAP_RUNTIME_UNSUPPORTED,
		.frames_fix = "For the time in each function, use LuaJIT's own profiler: luajit "
			      "-jp, or the jit.p module.",
		.map_fix =
			"Build LuaJIT with -DLUAJIT_USE_PERFTOOLS, which names its traces, or use "
			"its own profiler: luajit -jp.",
	},
	{
		"Erlang",
		.files = "beam.smp beam.*.smp",
		/* Its JIT has no loop. This is the emulator's, before OTP 24 or without the JIT. */
		.own_loops = "process_main",
		.gap = GAP_RUNTIME_OPTION,
		.frames_fix = "Use a build of Erlang/OTP 24 or later that has the JIT, and start "
			      "erl with +JPperf true.",
		.map_fix = "Start erl with +JPperf true, on its command line or in ERL_FLAGS.",
		.frame_pointer_fix =
			"Start erl with +JPperf true, if it lacks that. Even so, a stack ends "
			"where the runtime collects garbage or calls a built-in function.",
		.runtime = &erlang_runtime,
	},
	{
		".NET",
		.files = "libcoreclr.so",
		.map_fix = "Start the program with DOTNET_PerfMapEnabled=1 in its environment. "
			   "DOTNET_ReadyToRun=0 names the precompiled methods too.",
	},
	{
		"Python 2",
		.files = "python2 python2.* libpython2*.so*",
		.gap = GAP_RUNTIME_UNSUPPORTED,
		.frames_fix = "For the time in each function, use py-spy or python -m cProfile.",
	},
	{
		"PyPy",
		.files = "libpypy*.so",
		.gap = GAP_RUNTIME_UNSUPPORTED,
		.frames_fix = "For the time in each function, use vmprof.",
		.map_fix = "PyPy writes no map: use vmprof.",
	},
	{
		"Tcl",
		.files = "libtcl[0-9]*.so*",
		.loops = "TEBCresume",
		.entries = "TclNRRunCallbacks",
		.gap = GAP_RUNTIME_UNSUPPORTED,
		.frames_fix = "For the time in each procedure, use Tcllib's profiler package.",
	},
};

const size_t language_count = ARRAY_LENGTH(languages);

/* Every new frame is tried against every list, so the first letter rules most patterns out. */
static bool is_listed(const char *patterns, const char *name)
{
	char pattern[64];

	for (size_t length; patterns && *patterns; patterns += length + !!patterns[length]) {
		length = strcspn(patterns, " ");
		if (*patterns != *name)
			continue;
		snprintf(pattern, sizeof(pattern), "%.*s", (int)length, patterns);
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	}
	return false;
}

uint8_t language_owning(const char *path)
{
	const char *name = text_basename(path);

	for (size_t number = 1; number < language_count; number++)
		if (is_listed(languages[number].files, name))
			return number;
	return 0;
}

static enum language_sign sign_of(const struct language *language, const char *function)
{
	if (is_listed(language->loops, function))
		return SIGN_LOOP;
	return is_listed(language->entries, function) ? SIGN_ENTRY : SIGN_NONE;
}

struct language_frame language_of_frame(const char *function, const char *path)
{
	uint8_t owner = language_owning(path);

	if (owner) {
		const struct language *language = &languages[owner];
		enum language_sign sign = is_listed(language->own_loops, function)
		                                  ? SIGN_LOOP
		                                  : sign_of(language, function);
		if (sign || language->gap == GAP_RUNTIME_UNSUPPORTED)
			return (struct language_frame){owner, sign ?: SIGN_FILE};
	}
	/* Linked into another program. Of two that share functions, the first is the original. */
	for (size_t number = 1; number < language_count; number++)
		if (sign_of(&languages[number], function))
			return (struct language_frame){number,
			                               sign_of(&languages[number], function)};
	return (struct language_frame){0};
}

static const char *fix_for(const struct language *language, enum gap_reason gap)
{
	if (gap == GAP_JIT_NO_MAP || gap == GAP_JIT_NOT_IN_MAP)
		return language->map_fix;
	if (gap == GAP_JIT_NO_FRAME_POINTER)
		return language->frame_pointer_fix ?: language->frames_fix;
	if (gap == GAP_RETURN_UNMAPPED)
		return language->frame_pointer_fix;
	return gap_class(gap) == GAP_CLASS_MISSING ? language->frames_fix : NULL;
}

struct runtime_advice language_advice(const char *marker, uint32_t advice, enum gap_reason gap)
{
	for (size_t number = 1; number < language_count; number++) {
		const struct language *language = &languages[number];
		if (*marker ? text_equal(marker, missing_frames_marker(language->name).text)
		            : number == advice_language(advice))
			return (struct runtime_advice){language->name, fix_for(language, gap)};
	}
	return (struct runtime_advice){0};
}
