#include "export/outbox.h"
#include "export/proxy.h"
#include "export/pyroscope/fit.h"
#include "history_support.h"
#include "profile/merge.h"
#include "random_profile.h"
#include "report/write/pprof.h"

static struct destination destination = {&pyroscope_exporter, .types = 1U << EXPORT_CPU,
                                         .interval = 15 * SECOND, .max_age = HOUR};

static struct span minutes_ago(int64_t now, int from, int to)
{
	return (struct span){now - from * MINUTE, now - to * MINUTE};
}

/* Takes up to `most` batches, though not in their order, and gives the number of their samples. */
static int64_t drain(struct outbox *outbox, int most)
{
	int64_t samples = 0;

	while (most > 0 && (outbox->batches.count > 0 || outbox_refill(outbox))) {
		if (outbox->batches.count == 0)
			continue;
		struct export_batch *batch = &outbox->batches.items[outbox->batches.count / 2];
		ck_assert(batch->plain_size <= outbox->batches.max_size && batch->stacks <= 16000);
		ck_assert(strncmp(batch->service, "app", 3) == 0 && !strchr(batch->service, '.'));
		samples += batch->range.end - batch->range.first;
		outbox_remove(outbox, batch);
		most--;
	}
	return samples;
}

START_TEST(restarts_and_a_clock_set_back_neither_skip_nor_repeat)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	int64_t now = wall_now();
	struct outbox outbox;
	int64_t samples = 0;

	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, minutes_ago(now, 20, 17), MINUTE);
	feed(history, &host, minutes_ago(now, 19, 15), MINUTE);
	for (int64_t taken = 1; taken > 0; samples += taken) {
		history_close(history);
		history = OPEN();
		outbox_init(&outbox, history, &destination);
		taken = drain(&outbox, 7);
		outbox_deinit(&outbox);
	}
	ck_assert_int_eq(samples, 7 * 60 * 10);
	history_close(history);
}
END_TEST

START_TEST(what_the_backend_would_refuse_for_its_age_is_counted)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	int64_t now = wall_now();
	struct outbox outbox;

	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, minutes_ago(now, 70, 50), 5 * MINUTE);
	history_close(history);
	history = OPEN();
	outbox_init(&outbox, history, &destination);
	struct destination usual = destination;
	destination.interval = MINUTE;
	destination.max_age = DAY;
	ck_assert(outbox_refill(&outbox));
	destination = usual;
	ck_assert(outbox_refill(&outbox));

	int64_t sent = drain(&outbox, INT32_MAX);
	ck_assert_int_eq(sent + outbox.samples_expired, 20 * 60 * 10);
	ck_assert(sent > 8 * 60 * 10 && sent <= 10 * 60 * 10);
	outbox_deinit(&outbox);
	history_close(history);
}
END_TEST

/* One window of one service on 128 CPUs, which has more samples than milliseconds. */
static struct history *busy_history(struct span *window)
{
	AUTO_HOST struct generated_host host =
		generated_host((struct host_shape){128, 49, 1, 1, 60000});
	int64_t start = (wall_now() - MINUTE) / destination.interval * destination.interval;

	*window = (struct span){start, start + destination.interval};
	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, *window, destination.interval);
	history_close(history);
	return OPEN();
}

START_TEST(a_large_service_is_cut_to_the_limits_and_cut_again_on_demand)
{
	struct span window;
	struct history *history = busy_history(&window);
	struct outbox outbox;
	AUTO(profile_destroy)
	struct profile *stored = ask(history, (struct history_query){.range = window});
	ck_assert_uint_gt(stored->rows.count, 16000);

	outbox_init(&outbox, history, &destination);
	ck_assert(outbox_refill(&outbox));
	int64_t sent = 0;
	while (outbox.batches.count > 1)
		sent += drain(&outbox, 1);
	size_t size = outbox.batches.items[0].plain_size;
	ck_assert(sent > 0 && outbox_split(&outbox, outbox.batches.items));
	ck_assert(outbox.batches.count > 1 && outbox.batches.max_size == size / 2);
	ck_assert_double_eq(sent + drain(&outbox, INT32_MAX), totals_of(stored, false).count);
	outbox_deinit(&outbox);
	history_close(history);
}
END_TEST

/* Accepts the first batch, whose millisecond must not be among `times` yet. */
static void accept_at_new_time(struct outbox *outbox, struct span window, struct intern *times)
{
	AUTO(profile_destroy) struct profile *piece = read_back(&outbox->batches.items[0].body);
	int64_t millisecond = piece->info.asked.start / MILLISECOND;
	uint32_t known = times->count;

	ck_assert(span_holds(window, piece->info.asked.start));
	ck_assert_uint_eq(intern_add(times, &millisecond, sizeof(millisecond)), known);
	outbox_accept(outbox, outbox->batches.items);
}

START_TEST(pieces_have_milliseconds_of_their_own_and_grow_back)
{
	struct span window;
	struct history *history = busy_history(&window);
	AUTO_INTERN struct intern times = {0};
	struct outbox outbox;

	outbox_init(&outbox, history, &destination);
	ck_assert(outbox_refill(&outbox));
	accept_at_new_time(&outbox, window, &times);

	/* After a restart, what is left is cut in another way. */
	outbox_deinit(&outbox);
	outbox_init(&outbox, history, &destination);
	outbox.batches.max_size = 32 * KIB;
	for (size_t left = outbox.batches.count; left > 0; left--)
		if (!outbox_split(&outbox, outbox.batches.items))
			accept_at_new_time(&outbox, window, &times);

	size_t shrunk = outbox.batches.max_size;
	while (outbox.batches.count > 0)
		accept_at_new_time(&outbox, window, &times);
	ck_assert_uint_gt(outbox.batches.max_size, shrunk);
	ck_assert_uint_le(outbox.batches.max_size, pyroscope_limits.max_batch_size);
	outbox_deinit(&outbox);
	history_close(history);
}
END_TEST

START_TEST(no_proxy_takes_names_domains_ports_and_networks)
{
	static const struct {
		const char *list, *url;
		bool is_bypassed;
	} cases[] = {
		{"", "http://a.example", false},
		{"*", "http://a.example", true},
		{"other, EXAMPLE", "http://a.example", true},
		{".example", "http://b.a.example", true},
		{"*.example", "http://a.example", true},
		{"ample,.,a", "http://a.example", false},
		{"example:443", "https://a.example", true},
		{"example:80", "https://a.example", false},
		{"192.0.2.0/25", "http://192.0.2.127", true},
		{"192.0.2.0/25,192.0.2.128/33,192.0.2.128/x", "http://192.0.2.128", false},
		{"2001:db8::/32", "http://[2001:db8::1]:4318", true},
		{"2001:db8:0::1", "http://[2001:db8::1]", true},
		{"0.0.0.0/0", "http://a.example", false},
	};

	for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
		struct endpoint backend;
		ck_assert(endpoint_parse(&backend, cases[i].url));
		ck_assert_msg(proxy_is_bypassed(cases[i].list, &backend) == cases[i].is_bypassed,
		              "%s", cases[i].list);
		endpoint_deinit(&backend);
	}
}
END_TEST

START_TEST(each_destination_has_its_own_bookmark)
{
	AUTO_HOST struct generated_host host = generated_host(SMALL_HOST);
	struct destination other = destination;
	struct outbox fast;
	struct outbox slow;
	int64_t to_fast = 0;
	int64_t to_slow = 0;

	strcpy(other.name, "other");
	other.exporter = &otlp_exporter;
	other.types = ALL_EXPORT_TYPES;
	enter_scratch_folder();
	struct history *history = OPEN();
	feed(history, &host, minutes_ago(wall_now(), 20, 17), MINUTE);
	for (int round = 0; round < 2; round++) {
		history_close(history);
		history = OPEN();
		outbox_init(&fast, history, &destination);
		outbox_init(&slow, history, &other);
		to_slow += drain(&slow, round ? INT32_MAX : 3);
		to_fast += drain(&fast, INT32_MAX);
		ck_assert_int_eq(to_fast, 3 * 60 * 10);
		ck_assert(round ? to_slow == to_fast : to_slow > 0 && to_slow < to_fast);
		outbox_deinit(&fast);
		outbox_deinit(&slow);
	}
	history_close(history);
}
END_TEST

START_TEST(a_scrape_is_made_to_fit_and_keeps_its_total)
{
	AUTO_HOST struct generated_host host =
		generated_host((struct host_shape){128, 49, 8, 4, 60000});
	AUTO(profile_destroy)
	struct profile *profile = profile_copy(host_samples(&host, after_origin(0, 14 * SECOND)));
	double samples = totals_of(profile, false).count;
	struct root_keys roots = {0};
	AUTO_BUFFER struct buffer whole = {0};
	AUTO_BUFFER struct buffer fitted = {0};
	const struct pprof_options options = {PPROF_DEFAULT_LABELS};

	ck_assert(pprof_encode(profile, &options, &whole) > 16000 && whole.size > 2 * MIB);
	pyroscope_fit(profile, &roots);
	size_t stacks = pprof_encode(profile, &options, &fitted);
	ck_assert(stacks <= 16000 && fitted.size < 2 * MIB && fitted.size > MIB / 2);
	ck_assert_double_eq(totals_of(profile, false).count, samples);
	ck_assert(has_note(profile, "[over budget]"));
}
END_TEST

UNIT_SUITE("push", a_scrape_is_made_to_fit_and_keeps_its_total,
           pieces_have_milliseconds_of_their_own_and_grow_back,
           no_proxy_takes_names_domains_ports_and_networks, each_destination_has_its_own_bookmark,
           restarts_and_a_clock_set_back_neither_skip_nor_repeat,
           what_the_backend_would_refuse_for_its_age_is_counted,
           a_large_service_is_cut_to_the_limits_and_cut_again_on_demand)
