/*
 * Usage: shop NAME. A service that idles along at a fifth of a CPU. Each line of input is a number
 * of CPU seconds to spend in a spike, after which it prints when the spike began and ended.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "burn.h"

#define LEAF(name)                    \
	KEPT void name(double budget) \
	{                             \
		burn(budget);         \
	}

LEAF(parse_headers)
LEAF(read_rows)
LEAF(escape_html)
LEAF(compare_prices)
LEAF(copy_items)

/* Markup, if a page were to take it for that. */
KEPT void hostile(double budget) __asm__("\"<script>alert(document.domain)</script>\"");
LEAF(hostile)

KEPT void render_page(double budget)
{
	escape_html(budget / 2);
	hostile(budget / 2);
}

KEPT void handle_request(double budget)
{
	parse_headers(0.2 * budget);
	read_rows(0.3 * budget);
	render_page(0.5 * budget);
}

KEPT void sort_catalog(double budget)
{
	compare_prices(budget);
}

KEPT void rebuild_index(double budget)
{
	sort_catalog(0.75 * budget);
	copy_items(0.25 * budget);
}

static double wall_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	char line[32];

	prctl(PR_SET_NAME, argc == 2 ? argv[1] : "shop");
	for (;;) {
		handle_request(0.01);
		if (poll(&(struct pollfd){0, POLLIN}, 1, 20 + (int)(40 * drand48())) <= 0)
			continue;
		if (!fgets(line, sizeof(line), stdin))
			return 0;
		double start = wall_seconds();
		rebuild_index(strtod(line, NULL));
		printf("%.3f %.3f\n", start, wall_seconds());
		fflush(stdout);
	}
}
