/* Whatever happens to a file of the store, the samples survive or the answer says otherwise. */
#include <fcntl.h>
#include <sys/stat.h>

#include "history_support.h"

#define PAGE 4096
#define LOG_HEADER 32
#define FRAME_HEADER 24

enum {
	DATABASE,
	LOG,
	LOG_INDEX,
	MANIFEST,
	FILES
};

static const char *const names[FILES] = {"history.db", "history.db-wal", "history.db-shm",
                                         "history.manifest"};

#define SETTINGS_OF_STORE "exact_age=3m", "fine_age=8m"
#define OLD after_origin(0, 20 * MINUTE)
#define WAITING after_origin(20 * MINUTE, 20 * MINUTE + 10 * SECOND)
#define NEW_SAMPLES after_origin(20 * MINUTE + 10 * SECOND, 22 * MINUTE)

struct trial {
	struct generated_host host;
	struct buffer files[FILES];
	struct totals old;
	char what[128];
	int count, survived;
};

static void copy_files(struct trial *trial)
{
	for (int file = 0; file < FILES; file++) {
		AUTO_CLOSE int fd = open(names[file], O_RDONLY);
		if (fd >= 0)
			ck_assert_int_eq(buffer_read(&trial->files[file], fd, 64 * MIB), 0);
	}
}

/* Blocks of every level, and two dictionaries. A crash leaves the last saves in the log. */
static void trial_init(struct trial *trial, bool has_crashed)
{
	*trial = (struct trial){generated_host((struct host_shape){2, 1, 4, 3, .stacks = 60})};
	enter_scratch_folder();
	struct history *history = OPEN(SETTINGS_OF_STORE);
	feed(history, &trial->host, after_origin(0, 19 * MINUTE), MINUTE);
	history_close(history);
	history = OPEN(SETTINGS_OF_STORE);
	feed(history, &trial->host, after_origin(19 * MINUTE, 20 * MINUTE), 30 * SECOND);
	if (has_crashed)
		copy_files(trial);
	history_close(history);
	if (!has_crashed)
		copy_files(trial);
	ck_assert(has_crashed == (trial->files[LOG].size > 0) && trial->files[MANIFEST].size > 0);
	trial->old = totals_of(host_samples(&trial->host, OLD), false);
}

static void trial_deinit(struct trial *trial)
{
	generated_host_deinit(&trial->host);
	for (int file = 0; file < FILES; file++)
		buffer_deinit(&trial->files[file]);
}
#define AUTO_TRIAL __attribute__((cleanup(trial_deinit)))

static void restore_files(const struct trial *trial)
{
	for (int file = 0; file < FILES; file++) {
		const struct buffer *bytes = &trial->files[file];
		unlink(names[file]);
		if (bytes->size == 0)
			continue;
		AUTO_CLOSE int fd = open(names[file], O_WRONLY | O_CREAT, 0600);
		ck_assert_int_eq(write(fd, bytes->data, bytes->size), bytes->size);
	}
}

struct damage {
	int file;
	enum {
		REMOVE,
		TRUNCATE,
		FLIP
	} kind;
	size_t at; /* The size that is left, or the bit. */
};

static void inflict(struct trial *trial, struct damage damage)
{
	const char *name = names[damage.file];
	uint8_t byte;

	snprintf(trial->what, sizeof(trial->what), "%s, kind %d at %zu", name, damage.kind,
	         damage.at);
	if (damage.kind == REMOVE) {
		ck_assert_int_eq(unlink(name), 0);
	} else if (damage.kind == TRUNCATE) {
		ck_assert_int_eq(truncate(name, damage.at), 0);
	} else {
		AUTO_CLOSE int fd = open(name, O_RDWR);
		if (pread(fd, &byte, 1, damage.at / 8) != 1)
			return;
		byte ^= 1 << damage.at % 8;
		ck_assert_int_eq(pwrite(fd, &byte, 1, damage.at / 8), 1);
	}
}

static bool is_whole_or_says_so(struct trial *trial, struct history *history, struct span range,
                                struct totals expected)
{
	AUTO(profile_destroy)
	struct profile *got = ask(history, (struct history_query){.range = range});
	struct totals totals = totals_of(got, false);
	bool is_whole = totals.count == expected.count && totals.weight == expected.weight &&
	                totals.fingerprint == expected.fingerprint;

	ck_assert_msg(is_whole || has_note(got, "damaged"), "%s: %g of %g samples, and no note",
	              trial->what, totals.count, expected.count);
	return is_whole;
}

/* The truth must also outlast the repair, more saves and a restart, and those saves must work. */
static bool try_damage(struct trial *trial, struct damage damage, bool while_running)
{
	restore_files(trial);
	if (!while_running)
		inflict(trial, damage);
	struct history *history = OPEN(SETTINGS_OF_STORE, "save_interval=1h");
	history_add(history, host_samples(&trial->host, WAITING));
	if (while_running)
		inflict(trial, damage);
	is_whole_or_says_so(trial, history, OLD, trial->old);
	feed(history, &trial->host, NEW_SAMPLES, MINUTE);
	history_settle(history);
	ck_assert_msg(!has_trouble(history, ""), "%s: saving did not resume", trial->what);
	history_close(history);

	struct span later = span_union(WAITING, NEW_SAMPLES);
	history = OPEN(SETTINGS_OF_STORE);
	bool has_survived = is_whole_or_says_so(trial, history, OLD, trial->old);
	bool has_later = is_whole_or_says_so(trial, history, later,
	                                     totals_of(host_samples(&trial->host, later), false));
	ck_assert_msg(has_later || damage.kind == FLIP, "%s: new samples were lost", trial->what);
	history_close(history);
	trial->count++;
	trial->survived += has_survived;
	return has_survived;
}

/* EMBER_FLIPS=N tries N times as many bits. */
static size_t thoroughness(void)
{
	return strtoul(getenv("EMBER_FLIPS") ?: "1", NULL, 10) ?: 1;
}

/* A page has its header and pointers at the start and its cells at the end, with zeros between. */
static void flip_in_page(struct trial *trial, int file, size_t start, size_t size, int tries,
                         bool while_running)
{
	const struct buffer *bytes = &trial->files[file];
	uint64_t random = start + file + 1;

	size = MIN(size, bytes->size - start);
	for (size_t i = 0; i < tries * thoroughness(); i++) {
		size_t at = next_random(&random) % (i % 3 == 0 ? MIN(size, 24) : size);
		while (i % 3 != 0 && at + 1 < size && !bytes->data[start + at])
			at += 1 + next_random(&random) % MIN(size - at - 1, 64);
		try_damage(trial,
		           (struct damage){file, FLIP, (start + at) * 8 + next_random(&random) % 8},
		           while_running);
	}
}

START_TEST(a_flipped_bit_in_any_page_is_survived_or_reported)
{
	AUTO_TRIAL struct trial trial;

	trial_init(&trial, false);
	for (size_t start = 0; start < trial.files[DATABASE].size; start += PAGE) {
		flip_in_page(&trial, DATABASE, start, PAGE, 6, false);
		flip_in_page(&trial, DATABASE, start, PAGE, 2, true);
	}
	ck_assert(trial.survived > 0 && trial.survived < trial.count);
}
END_TEST

START_TEST(a_flipped_bit_in_the_header_is_survived_or_reported)
{
	AUTO_TRIAL struct trial trial;

	trial_init(&trial, false);
	/* The fields from the page size to the application id. */
	for (size_t bit = 16 * 8; bit<72 * 8; bit += thoroughness()> 1 ? 1 : 11)
		try_damage(&trial, (struct damage){DATABASE, FLIP, bit}, false);
	/* This makes the number of free pages negative. */
	ck_assert(try_damage(&trial, (struct damage){DATABASE, FLIP, 36 * 8 + 7}, false));
	/* These say that a newer SQLite, or a newer Ember, wrote the file. */
	ck_assert(try_damage(&trial, (struct damage){DATABASE, FLIP, 18 * 8}, false));
	ck_assert(try_damage(&trial, (struct damage){DATABASE, FLIP, 63 * 8 + 1}, false));
}
END_TEST

START_TEST(a_flipped_bit_in_the_index_or_the_manifest_loses_nothing)
{
	AUTO_TRIAL struct trial trial;

	trial_init(&trial, false);
	size_t page = run_sql("SELECT rootpage FROM sqlite_master WHERE name = 'block_keys'");
	flip_in_page(&trial, DATABASE, (page - 1) * PAGE, PAGE, 18, false);
	flip_in_page(&trial, DATABASE, (page - 1) * PAGE, PAGE, 6, true);
	flip_in_page(&trial, MANIFEST, 0, PAGE, 6, false);
	ck_assert_int_eq(trial.survived, trial.count);
}
END_TEST

START_TEST(a_flipped_bit_in_the_log_is_survived_or_reported)
{
	AUTO_TRIAL struct trial trial;

	trial_init(&trial, true);
	for (int running = 0; running < 2; running++) {
		flip_in_page(&trial, LOG, 0, LOG_HEADER, 2, running);
		for (size_t start = LOG_HEADER; start < trial.files[LOG].size;
		     start += FRAME_HEADER + PAGE)
			flip_in_page(&trial, LOG, start + running * FRAME_HEADER, PAGE, 1 + running,
			             running);
		flip_in_page(&trial, LOG_INDEX, 0, 256, 6, running);
		flip_in_page(&trial, LOG_INDEX, 4 * PAGE, 4 * PAGE, 2, running);
	}
	ck_assert(trial.survived > 0 && trial.survived < trial.count);
}
END_TEST

START_TEST(any_file_may_be_removed_or_truncated)
{
	AUTO_TRIAL struct trial trial;

	trial_init(&trial, true);
	for (int file = 0; file < FILES; file++) {
		size_t size = trial.files[file].size;
		for (int running = 0; running < 2; running++) {
			/* The daemon still has the log open, and nothing else holds samples. */
			bool must_survive = file > LOG;
			ck_assert_msg(try_damage(&trial, (struct damage){file, REMOVE}, running) ==
			                      (must_survive || (file == LOG && running)),
			              "%s", trial.what);
			for (size_t left = 0; left < size; left += size / 4 / thoroughness() + 1)
				ck_assert_msg(try_damage(&trial,
				                         (struct damage){file, TRUNCATE, left},
				                         running) ||
				                      !must_survive,
				              "%s", trial.what);
		}
	}
}
END_TEST

START_TEST(an_older_copy_in_the_place_of_the_file_says_what_it_lacks)
{
	AUTO_TRIAL struct trial trial;

	trial_init(&trial, false);
	struct history *history = OPEN(SETTINGS_OF_STORE);
	feed(history, &trial.host, WAITING, MINUTE);
	AUTO_CLOSE int fd = open("backup", O_WRONLY | O_CREAT, 0600);
	ck_assert(write(fd, trial.files[DATABASE].data, trial.files[DATABASE].size) > 0);
	ck_assert_int_eq(rename("backup", names[DATABASE]), 0);
	feed(history, &trial.host, NEW_SAMPLES, MINUTE);
	assert_holds(history, &trial.host, OLD);
	assert_holds(history, &trial.host, NEW_SAMPLES);
	for (int i = 0; i < 3; i++) {
		struct span range = (struct span[]){OLD, WAITING, NEW_SAMPLES}[i];
		AUTO(profile_destroy)
		struct profile *got = ask(history, (struct history_query){.range = range});
		ck_assert(has_note(got, "damaged") == (i == 1));
	}
	history_close(history);
}
END_TEST

START_TEST(what_expires_or_is_evicted_is_not_called_damage)
{
	AUTO_HOST struct generated_host host =
		generated_host((struct host_shape){16, 49, 20, 8, 2000});

	enter_scratch_folder();
	for (int round = 0; round < 3; round++) {
		struct history *history = round < 2 ? OPEN("max_size=1M") : OPEN("max_age=1m");
		feed(history, &host, after_origin(round * 4 * MINUTE, (round + 1) * 4 * MINUTE),
		     MINUTE);
		AUTO(profile_destroy)
		struct profile *got = ask(history, (struct history_query){.range = ALL_TIME});
		ck_assert(got->notes.count == 0 && status_number(history, "damaged") == 0);
		ck_assert(round == 0 || got->covered.items[0].start > ORIGIN);
		history_close(history);
	}
}
END_TEST

UNIT_SUITE("history files", a_flipped_bit_in_any_page_is_survived_or_reported,
           a_flipped_bit_in_the_header_is_survived_or_reported,
           a_flipped_bit_in_the_index_or_the_manifest_loses_nothing,
           a_flipped_bit_in_the_log_is_survived_or_reported, any_file_may_be_removed_or_truncated,
           an_older_copy_in_the_place_of_the_file_says_what_it_lacks,
           what_expires_or_is_evicted_is_not_called_damage)
