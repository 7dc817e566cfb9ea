/* How small history is, and how quickly it answers. history.mk says how to run this. */
#include <malloc.h>
#include <sys/stat.h>

#include "../unit/generated_host.h"
#include "base/text.h"
#include "profile/encoding.h"
#include "store/database.h"

#define FEED_INTERVAL (4 * SECOND)
#define DAY_START (1767225600 * SECOND)
#define BUSY_HOST \
	((struct host_shape){64, 49, .processes = 200, .threads_each = 8, .stacks = 100000})
#define HOURS 24
#define TRIES 3

static bool has_missed;

static void check(int status, const struct error *error)
{
	if (status < 0) {
		fprintf(stderr, "%s\n", error->message);
		exit(EXIT_FAILURE);
	}
}

static void report(const char *what, double value, const char *unit, double target)
{
	printf("%-58s %9.1f %-5s", what, value, unit);
	if (target > 0)
		printf(" %s %g", value <= target ? "within" : "MISSES", target);
	putchar('\n');
	has_missed |= target > 0 && value > target;
}

static int64_t hour_start(int hour)
{
	return DAY_START + hour * HOUR;
}

static struct history *open_history(const char *folder)
{
	struct history_settings settings = {0};
	struct history *history;
	struct error error;

	options_init(&history_options, &settings);
	settings.max_memory = 512 * MIB;
	mkdir(folder, 0700);
	check(history_open(folder, &settings, &history, &error), &error);
	return history;
}

static double stored_bytes(const char *folder, const char *sql)
{
	AUTO_FREE char *path = format_text("%s/history.db", folder);
	AUTO_DATABASE struct database database = database_frozen(path);

	return database_run(&database, SQL(sql));
}

#define FILE_BYTES "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"

static int compare_times(const void *left, const void *right)
{
	return COMPARE(((const struct row *)left)->time, ((const struct row *)right)->time);
}

/* Hands the rows over as the daemon would, with a save after every second batch. */
static void replay(struct history *history, struct profile *profile)
{
	AUTO_FREE struct row *rows = TAKE(profile->rows.items);
	size_t count = profile->rows.count;

	sort_array(rows, count, sizeof(*rows), compare_times);
	profile->rows.capacity = 0;
	for (size_t next = 0, batch = 0; next < count; batch++) {
		int64_t start = rows[0].time + batch * FEED_INTERVAL;
		profile->rows.count = profile->covered.count = 0;
		profile_cover(profile, (struct span){start, start + FEED_INTERVAL});
		while (next < count && rows[next].time < start + FEED_INTERVAL)
			profile_add_row(profile, rows[next++]);
		history_add(history, profile);
		if (batch % 2)
			history_settle(history);
	}
}

static void measure_size(const char *folder)
{
	AUTO_BUFFER struct buffer file = {0};
	AUTO(profile_destroy) struct profile *profile = NULL;
	struct error error = {"cannot read a profile from stdin"};
	double samples = 0;

	check(buffer_read(&file, STDIN_FILENO, 1024 * MIB), &error);
	check(profile_decode(file.data, file.size, &profile, &error), &error);
	for (size_t i = 0; i < profile->rows.count; i++)
		samples += profile->rows.items[i].count;
	double seconds = (double)profile_duration(profile) / SECOND;
	printf("%s samples in %.0f s, %s distinct stacks\n", format_count(samples).text, seconds,
	       format_count(profile->stacks.count).text);

	int64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	struct history *history = open_history(folder);
	replay(history, profile);
	history_close(history);
	double busy = (double)(clock_read(CLOCK_PROCESS_CPUTIME_ID) - start) / SECOND;

	report("on disk per sample, times and threads kept",
	       stored_bytes(folder, FILE_BYTES) / samples, "B", 16);
	report("  of which dictionaries",
	       stored_bytes(folder, "SELECT sum(length(bytes)) FROM parts") / samples, "B", 0);
	report("  of which blocks",
	       stored_bytes(folder, "SELECT sum(length(bytes)) FROM blocks") / samples, "B", 0);
	report("the same samples as an .ember file", file.size / samples, "B", 0);
	report("CPU time to save one second", busy / seconds * 1e6, "us", 0);
}

static void sample_hours(const char *folder, struct generated_host *host, int first, int end)
{
	struct history *history = open_history(folder);

	for (int64_t time = hour_start(first); time < hour_start(end); time += 10 * MINUTE) {
		history_add(history, host_samples(host, (struct span){time, time + 10 * MINUTE}));
		history_settle(history);
	}
	history_close(history);
}

static void copy_block(struct database *database, const struct block_entry *entry, int64_t shift)
{
	AUTO_BLOCK_READER struct block_reader reader = {0};
	AUTO_BUFFER struct buffer bytes = {0};

	if (!database_open_block(database, entry, &bytes, &reader, false))
		check(-EIO, &(struct error){"a generated block does not read"});

	AUTO_BLOCK struct block block = block_for_window(entry->key);
	block_absorb(&block, &reader);
	block.key.span = (struct span){block.key.span.start + shift, block.key.span.end + shift};
	for (size_t i = 0; i < block.covered.count; i++) {
		block.covered.items[i].start += shift;
		block.covered.items[i].end += shift;
	}
	database_add_block(database, &block);
}

static void copy_hour(struct database *database, int from, int to)
{
	struct block_entries found =
		database_find_blocks(database, SQL(SELECT_BLOCKS "WHERE " OVERLAPPING,
	                                           hour_start(from), hour_start(from + 1)));

	database_begin(database);
	for (size_t i = 0; i < found.count; i++)
		copy_block(database, &found.items[i], (to - from) * HOUR);
	check(database_end(database), &database->error);
	free(found.items);
}

/*
 * Four hours go through saving and roll-up. The others are copies of the two that were rolled up,
 * which take as long to read and spare 200 million samples. The dictionary changes at noon.
 */
static void generate(const char *folder)
{
	AUTO_HOST struct generated_host host = generated_host(BUSY_HOST);
	AUTO_FREE char *path = format_text("%s/history.db", folder);

	sample_hours(folder, &host, 0, 1);
	sample_hours(folder, &host, HOURS - 3, HOURS);

	AUTO_DATABASE struct database database = database_for_writing(path);
	for (int hour = 1; hour < HOURS - 3; hour++)
		copy_hour(&database, hour < HOURS / 2 ? 0 : HOURS - 3, hour);
}

static double memory_megabytes(const char *field)
{
	AUTO(fclose) FILE *file = fopen("/proc/self/status", "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file))
		if (text_starts_with(line, field))
			return strtod(line + strlen(field), NULL) / 1024;
	return 0;
}

/* The median of a few tries. Checks that the answer has every sample. */
static double query_milliseconds(struct history *history, struct history_query query)
{
	double sum = 0;
	double least = 1e9;
	double most = 0;
	struct error error;

	query.type = PROFILE_CPU;
	for (int i = 0; i < TRIES; i++) {
		struct profile *profile;
		double weight = 0;
		int64_t start = monotonic_now();
		check(history_query(history, &query, &profile, &error), &error);
		double took = (double)(monotonic_now() - start) / MILLISECOND;
		sum += took;
		least = MIN(least, took);
		most = MAX(most, took);
		for (size_t row = 0; row < profile->rows.count; row++)
			weight += profile->rows.items[row].weight;
		double share = weight / BUSY_HOST.cpus / (query.range.end - query.range.start);
		if (share < 0.9999 || share > 1.0001)
			check(fail(&error, -EIO, "an answer has %g of its samples", share), &error);
		profile_destroy(profile);
		malloc_trim(0);
	}
	return sum - least - most;
}

/* Not aligned to the blocks, so that more is read than is asked for. */
static double minutes_around(struct history *history, int64_t time)
{
	struct span range = {time - 100 * SECOND, time + 200 * SECOND};

	return query_milliseconds(history, (struct history_query){.range = range});
}

static void measure_speed(const char *folder)
{
	struct span all = {DAY_START, hour_start(HOURS)};
	struct history *history = open_history(folder);
	double resting = memory_megabytes("VmRSS:");
	double slowest = 0;
	double sum = 0;

	for (int hour = 0; hour < HOURS; hour++) {
		double took = minutes_around(history, hour_start(hour) + 30 * MINUTE);
		slowest = MAX(slowest, took);
		sum += took;
	}
	report("5 minutes, the mean of one in each hour", sum / HOURS, "ms", 100);
	report("5 minutes, the slowest of those", slowest, "ms", 100);
	report("5 minutes across a change of dictionary",
	       minutes_around(history, hour_start(HOURS / 2)), "ms", 100);
	report("the last 5 minutes",
	       query_milliseconds(history,
	                          (struct history_query){.range = {all.end - 5 * MINUTE, all.end}}),
	       "ms", 100);
	report("the whole day", query_milliseconds(history, (struct history_query){.range = all}),
	       "ms", 2000);
	report("the whole day as a timeline, in steps of 5 minutes",
	       query_milliseconds(history, (struct history_query){.range = all,
	                                                          .keep_times = true,
	                                                          .step = 5 * MINUTE,
	                                                          .omit_stacks = true}),
	       "ms", 2000);
	report("memory at the peak", memory_megabytes("VmHWM:"), "MB", 256);
	report("memory not given back", memory_megabytes("VmRSS:") - resting, "MB", 4);
	history_close(history);
	report("on disk", stored_bytes(folder, FILE_BYTES) / MIB, "MB", 0);
}

int main(int count, char **words)
{
	/* As in the server. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 256 * KIB);
	mallopt(M_TRIM_THRESHOLD, MIB);
	if (count == 3 && text_equal(words[1], "size")) {
		measure_size(words[2]);
	} else if (count == 3 && text_equal(words[1], "generate")) {
		generate(words[2]);
	} else if (count == 3 && text_equal(words[1], "speed")) {
		measure_speed(words[2]);
	} else {
		fputs("usage: history size FOLDER < FILE.ember | generate|speed FOLDER\n", stderr);
		return 2;
	}
	return has_missed;
}
