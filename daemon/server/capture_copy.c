#include "server/capture_copy.h"

#include <malloc.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/merge.h"

/* A copy is reused for this long: a running capture's samples arrive only about this often. */
#define LONGEST_SHARING SECOND

static struct capture_copy *copies;

struct capture_copy *capture_copy_take(struct capture *capture)
{
	struct capture_copy *copy;

	DL_FOREACH(copies, copy)
		if (text_equal(copy->id, capture->id) && copy->state == capture->state &&
		    monotonic_now() - copy->taken_at < LONGEST_SHARING)
			break;
	if (!copy) {
		copy = NEW(struct capture_copy);
		copy->profile = profile_copy(capture->gathered.profile);
		capture_describe(capture, copy->profile);
		copy->captures = capture->captures;
		copy->held = captures_hold(capture->captures, copy->profile);
		memcpy(copy->id, capture->id, sizeof(copy->id));
		copy->state = capture->state;
		copy->taken_at = monotonic_now();
		DL_APPEND(copies, copy);
	}
	copy->readers++;
	return copy;
}

void capture_copy_release(struct capture_copy *copy)
{
	if (!copy || --copy->readers > 0)
		return;
	DL_DELETE(copies, copy);
	captures_release(copy->captures, copy->held);
	profile_destroy(copy->profile);
	free(copy);
	malloc_trim(0);
}
