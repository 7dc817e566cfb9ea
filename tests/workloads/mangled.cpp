// Usage: mangled SECONDS. Spins in a member of a class template, under an operator.
#include <cstdlib>

#include "burn.h"

namespace shapes
{
template <typename Number> struct Grid {
	__attribute__((noinline)) Number fill(Number seconds, const char *) const
	{
		return burn(seconds);
	}

	__attribute__((noinline)) bool operator()(Number seconds) const
	{
		return fill(seconds, "") < 0;
	}
};
} // namespace shapes

int main(int argc, char **argv)
{
	return argc != 2 || shapes::Grid<double>()(strtod(argv[1], nullptr));
}
