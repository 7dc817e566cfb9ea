// Usage: fibers SECONDS ROUNDS. A Boost.Context fiber spins in in_fiber;hot for ROUNDS rounds and
// then gives way to main;drive. With no rounds, nearly all the time goes to the switches.
#include <boost/context/fiber.hpp>
#include <cstdlib>

#include "burn.h"

using boost::context::fiber;

static unsigned rounds;

KEPT void hot()
{
	for (unsigned i = 0; i < rounds; i++)
		__asm__ volatile("" : "+r"(i));
}

KEPT fiber in_fiber(fiber &&caller)
{
	for (;;) {
		hot();
		caller = std::move(caller).resume();
	}
}

KEPT void drive(fiber &other, unsigned turns)
{
	for (unsigned i = 0; i < turns; i++) {
		other = std::move(other).resume();
		other = std::move(other).resume_with([](fiber &&from) { return std::move(from); });
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	rounds = strtoul(argv[2], nullptr, 10);
	fiber other(in_fiber);
	while (cpu_seconds() < strtod(argv[1], nullptr))
		drive(other, rounds ? 1 : 10000);
}
