#include "server/snapshot.h"

#include <malloc.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/merge.h"

/* A running capture's samples arrive about this often anyway. */
#define LONGEST_SHARING SECOND

static struct snapshot *snapshots;

struct snapshot *snapshot_take(struct capture *capture)
{
	struct snapshot *snapshot;

	DL_FOREACH(snapshots, snapshot)
		if (text_equal(snapshot->id, capture->id) && snapshot->state == capture->state &&
		    monotonic_now() - snapshot->taken_at < LONGEST_SHARING)
			break;
	if (!snapshot) {
		snapshot = NEW(struct snapshot);
		snapshot->profile = profile_copy(capture->gathered.profile);
		snapshot->captures = capture->captures;
		snapshot->held = captures_hold(capture->captures, snapshot->profile);
		memcpy(snapshot->id, capture->id, sizeof(snapshot->id));
		snapshot->state = capture->state;
		snapshot->taken_at = monotonic_now();
		DL_APPEND(snapshots, snapshot);
	}
	snapshot->readers++;
	return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
	if (!snapshot || --snapshot->readers > 0)
		return;
	DL_DELETE(snapshots, snapshot);
	captures_release(snapshot->captures, snapshot->held);
	profile_destroy(snapshot->profile);
	free(snapshot);
	malloc_trim(0);
}
