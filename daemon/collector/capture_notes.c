#include "collector/capture_notes.h"

#include <math.h>

#include "base/units.h"

#define NOTABLE_GROWTH MIB
#define EXPLAINED_SHARE 0.8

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
	if (stream->type == PROFILE_INUSE)
		note_growth(stream);
}
