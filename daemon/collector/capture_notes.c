#include "collector/capture_notes.h"

#include <math.h>

#include "base/units.h"

/* In percentage points. */
#define NOTABLE_ERROR 5
#define NOTABLE_GROWTH MIB
#define EXPLAINED_SHARE 0.8

/* Two standard errors of a share of one half, which is the worst case. */
static void note_error(struct stream *stream)
{
	double points =
		stream->weight > 0 ? 100 * sqrt(stream->squared_estimates) / stream->weight : 0;

	if (points < NOTABLE_ERROR)
		return;
	AUTO_FREE char *note = format_text(
		"short waits were sampled, so a stack's share of the time that is not idle may be "
		"off by up to %.0f points: capture for longer, or raise the frequency",
		points);
	stream_add_note(stream, note);
}

static void note_growth(struct stream *stream)
{
	double share = stream->held / (double)stream->growth;

	if (stream->growth < (int64_t)NOTABLE_GROWTH)
		return;
	AUTO_FREE char *note = format_text(
		"resident memory grew by %s, and the %s in use here explains %.0f%% of that%s",
		format_size((double)stream->growth).text, format_size(stream->held).text,
		100 * fmin(share, 1),
		share < EXPLAINED_SHARE ? ": --type rss also sees mmap and a runtime's own heap"
					: "");
	stream_add_note(stream, note);
}

void add_closing_notes(struct stream *stream)
{
	note_error(stream);
	if (stream->type == PROFILE_INUSE)
		note_growth(stream);
}
