#include "output/progress.h"

#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#define WIDEST_BAR 40

void progress_draw(int64_t elapsed, int64_t duration, double samples)
{
	AUTO_FREE char *text =
		format_text("%d/%g s, %s samples, Ctrl-C ends early", (int)(elapsed / SECOND),
	                    (double)duration / SECOND, format_count(samples).text);
	struct winsize window = {0};
	char bar[WIDEST_BAR];

	/* A line that wraps could not be drawn over. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	int columns = MAX(window.ws_col ?: 80, 16);
	int width = MIN(WIDEST_BAR, MAX(columns - 52, 8));
	memset(bar, '.', width);
	memset(bar, '#', width * MIN(elapsed, duration) / duration);
	fprintf(stderr, "\r[%.*s] %.*s\033[K", width, bar, columns - width - 4, text);
}

void progress_erase(void)
{
	fputs("\r\033[K", stderr);
}
