#include "analysis/events.h"
#include "analysis/stalls.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/own_frames.h"
#include "unit.h"

/* Frames are separated by ';'. One in brackets is a marker. */
static uint32_t add_stack(struct profile *profile, const char *text)
{
	AUTO_FREE char *copy = copy_text(text);
	uint32_t frames[16];
	size_t depth = 0;

	for (char *name, *rest = copy; (name = strsep(&rest, ";"));) {
		struct frame frame = {.kind = *name == '['                   ? FRAME_MARKER
		                              : text_ends_with(name, ".py)") ? FRAME_INTERPRETED
		                                                             : FRAME_NATIVE};
		/* A program, as the recorder names it: its path, and a letter for its build. */
		if (*name == '/')
			frame.module =
				profile_add_module(profile, "/bin/api", name + strlen(name) - 1);
		frame.name = profile_add_string(profile, name);
		frames[depth++] = profile_add_frame(profile, &frame);
	}
	return profile_add_stack(profile, frames, depth);
}

static uint32_t add_labels(struct profile *profile, uint32_t id, enum label label, const char *text)
{
	struct labels labels = {{id, id}};

	labels.value[label] = profile_add_string(profile, text);
	return profile_add_labels(profile, &labels);
}

static struct profile *create_for_range(enum profile_type type)
{
	struct profile *profile = profile_create(type);

	profile->info.asked = (struct span){100 * SECOND, 200 * SECOND};
	return profile;
}

static void add_report(struct profile *profile, uint32_t tid, const char *state, int64_t start,
                       int64_t length, bool has_ended)
{
	profile_add_row(profile,
	                (struct row){(start + length) * MILLISECOND, add_stack(profile, "main"),
	                             add_labels(profile, tid, LABEL_STATE, state), has_ended,
	                             (double)length * MILLISECOND});
}

START_TEST(reports_of_one_stall_are_one_and_rest_is_no_stall)
{
	AUTO(profile_destroy) struct profile *reports = create_for_range(PROFILE_STALLS);

	add_report(reports, 1, "lock", 110000, 1000, false);
	add_report(reports, 1, "lock", 110004, 2500, true);
	add_report(reports, 1, "lock", 109998, 2000, false);
	add_report(reports, 1, "lock", 112600, 60, true);
	add_report(reports, 2, "", 110000, 300, true);
	add_report(reports, 3, "sleeping", 5000, 300000, false);

	struct stall_list stalls = stalls_find(reports, &(struct stalls_request){0});
	ck_assert_uint_eq(stalls.count, 3);
	ck_assert_int_eq(stalls.items[0].time.end, 112504 * MILLISECOND);
	ck_assert(stalls.items[0].has_ended);
	ck_assert_int_eq(stalls.items[1].state, STATE_USER);
	free(stalls.items);

	stalls = stalls_find(reports, &(struct stalls_request){SECOND, 1U << STATE_LOCK});
	ck_assert_uint_eq(stalls.count, 1);
	ck_assert_uint_eq(stalls.items[0].tid, 3);
	free(stalls.items);
}
END_TEST

static void add_event(struct profile *profile, int64_t second, uint32_t pid, enum label label,
                      const char *owner, const char *stack)
{
	profile_add_row(profile, (struct row){second * SECOND, add_stack(profile, stack),
	                                      add_labels(profile, pid, label, owner), 1});
}

START_TEST(a_build_is_new_against_what_came_before_the_range)
{
	static const enum event_kind expected[] = {EVENT_NEW_BUILD, EVENT_NEW_BUILD, EVENT_START,
	                                           EVENT_NEW_BUILD};
	AUTO(profile_destroy) struct profile *rows = create_for_range(PROFILE_EVENTS);

	add_event(rows, 10, 1, LABEL_UNIT, "api.service", "/a;[program]");
	add_event(rows, 11, 2, LABEL_CONTAINER, "c1", "/a;[start]");
	/* Through a launcher. */
	add_event(rows, 110, 3, LABEL_UNIT, "api.service", "[start]");
	add_event(rows, 111, 3, LABEL_UNIT, "api.service", "/b;[start]");
	add_event(rows, 120, 4, LABEL_CONTAINER, "c2", "/b;[start]");
	/* Images may take turns, but a service that goes back has changed. */
	add_event(rows, 130, 5, LABEL_CONTAINER, "c3", "/a;[start]");
	add_event(rows, 140, 6, LABEL_UNIT, "api.service", "/a;[program]");
	add_event(rows, 150, 7, LABEL_UNIT, "session-1.scope", "/c;[program]");

	struct event_list events = events_find(rows, &(struct selector){0}, 0);
	ck_assert_uint_eq(events.count, ARRAY_LENGTH(expected));
	for (size_t i = 0; i < events.count; i++)
		ck_assert_int_eq(events.items[i].kind, expected[i]);
	ck_assert_int_eq(events.items[0].time, 110 * SECOND);
	free(events.items);
}
END_TEST

START_TEST(a_wait_ends_in_the_last_own_frame)
{
	static const struct {
		const char *stack;
		size_t start, end;
	} cases[] = {
		{"main;take;pthread_mutex_lock;__lll_lock_wait", 2, 4},
		{"main;get (a.py);sock_recv;recv", 2, 4},
		{"main;work;read;[runnable];[behind xz]", 2, 3},
		{"[truncated];poll", 2, 2},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_OFFCPU);
		uint32_t stack = add_stack(profile, cases[i].stack);
		AUTO_OWN_FRAMES struct own_frames own = own_frames_of(profile);
		struct plumbing found = find_plumbing(&own, profile_stack(profile, stack));
		ck_assert_msg(found.start == cases[i].start && found.end == cases[i].end,
		              "%s: %zu to %zu", cases[i].stack, found.start, found.end);
	}
}
END_TEST

UNIT_SUITE("analysis", reports_of_one_stall_are_one_and_rest_is_no_stall,
           a_build_is_new_against_what_came_before_the_range, a_wait_ends_in_the_last_own_frame)
