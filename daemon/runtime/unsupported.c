/* Runtimes that Ember recognises, so as to say what is missing, but cannot read. */
#include "runtime/runtime.h"

#define LUA_ENTRIES "lua_call lua_callk lua_pcall lua_pcallk lua_cpcall lua_resume"

const struct runtime lua_runtime = {
	"Lua",
	.files = "lua lua5* liblua.so* liblua5*.so* liblua-5*.so*",
	.loops = "luaV_execute",
	.entries = LUA_ENTRIES,
	.gap = GAP_RUNTIME_UNSUPPORTED,
	.frames_fix = "For the time in each function, use a profiler inside the program, "
		      "built on debug.sethook.",
};

const struct runtime luajit_runtime = {
	"LuaJIT",
	.files = "luajit luajit-* libluajit*.so*",
	.loops = "lj_BC_* lj_vm_* lj_ff_*",
	.entries = LUA_ENTRIES,
	.gap = GAP_RUNTIME_UNSUPPORTED,
	.frames_fix = "For the time in each function, use LuaJIT's own profiler: luajit "
		      "-jp, or the jit.p module.",
	.map_fix = "Build LuaJIT with -DLUAJIT_USE_PERFTOOLS, which names its traces, or use "
		   "its own profiler: luajit -jp.",
};

const struct runtime python2_runtime = {
	"Python 2",
	.files = "python2 python2.* libpython2*.so*",
	.gap = GAP_RUNTIME_UNSUPPORTED,
	.frames_fix = "For the time in each function, use py-spy or python -m cProfile.",
};

const struct runtime pypy_runtime = {
	"PyPy",
	.files = "libpypy*.so",
	.gap = GAP_RUNTIME_UNSUPPORTED,
	.frames_fix = "For the time in each function, use vmprof.",
	.map_fix = "PyPy writes no map: use vmprof.",
};

const struct runtime tcl_runtime = {
	"Tcl",
	.files = "libtcl[0-9]*.so*",
	.loops = "TEBCresume",
	.entries = "TclNRRunCallbacks",
	.gap = GAP_RUNTIME_UNSUPPORTED,
	.frames_fix = "For the time in each procedure, use Tcllib's profiler package.",
};
