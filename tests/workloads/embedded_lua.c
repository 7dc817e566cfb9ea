/* Usage: embedded_lua SECONDS. Spends that long in C, and then as long in a Lua script. */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
#include <stdlib.h>

#include "burn.h"

KEPT int in_lua(double seconds)
{
	lua_State *lua = luaL_newstate();

	luaL_openlibs(lua);
	lua_pushnumber(lua, seconds);
	lua_setglobal(lua, "seconds");
	return luaL_dostring(lua, "local stop = os.clock() + seconds "
	                          "while os.clock() < stop do for i = 1, 100000 do end end");
}

KEPT double in_c(double seconds)
{
	return burn(seconds);
}

int main(int argc, char **argv)
{
	return argc != 2 || in_lua(in_c(strtod(argv[1], NULL)));
}
