#include "history_support.h"

#include <ftw.h>
#include <xxhash.h>

#include "store/database.h"

static char scratch_folder[] = "/tmp/ember-history-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	return remove(path);
}

static void remove_scratch_folder(void)
{
	nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void enter_scratch_folder(void)
{
	ck_assert(mkdtemp(scratch_folder) && chdir(scratch_folder) == 0);
	atexit(remove_scratch_folder);
}

struct history_settings settings_with(const char *const *lines)
{
	struct history_settings settings = {0};
	struct error error;

	options_init(&history_options, &settings);
	for (; *lines; lines++) {
		AUTO_FREE char *name = strndup(*lines, strcspn(*lines, "="));
		ck_assert_int_eq(option_set(option_find(&history_options, name), &settings,
		                            *lines + strlen(name) + 1, &error),
		                 0);
	}
	return settings;
}

struct history *open_with(struct history_settings settings)
{
	struct history *history;
	struct error error;

	ck_assert_msg(history_open(".", &settings, &history, &error) == 0, "%s", error.message);
	return history;
}

void feed(struct history *history, struct generated_host *host, struct span span, int64_t each)
{
	for (int64_t time = span.start; time < span.end; time += each) {
		history_add(history,
		            host_samples(host, (struct span){time, MIN(time + each, span.end)}));
		history_settle(history);
	}
}

struct profile *ask(struct history *history, struct history_query query)
{
	struct profile *profile;
	struct error error;

	query.type = query.type ? query.type : PROFILE_CPU;
	ck_assert_msg(history_query(history, &query, &profile, &error) == 0, "%s", error.message);
	return profile;
}

static uint64_t mix_text(uint64_t hash, const struct profile *profile, uint32_t string)
{
	return XXH64(profile_string(profile, string), intern_key_size(&profile->strings, string),
	             hash);
}

static uint64_t hash_stack(const struct profile *profile, struct stack stack)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < stack.depth; i++) {
		const struct frame *frame = profile_frame(profile, stack.frames[i]);
		const uint64_t numbers[] = {frame->address, frame->line, frame->kind, frame->gap,
		                            frame->generation};
		hash = mix_text(XXH64(numbers, sizeof(numbers), hash), profile, frame->name);
		hash = mix_text(hash, profile, frame->file);
		hash = mix_text(hash, profile, profile_module(profile, frame->module)->path);
		hash = mix_text(hash, profile, profile_module(profile, frame->module)->build_id);
	}
	return hash;
}

struct totals totals_of(const struct profile *profile, bool in_detail)
{
	AUTO_FREE uint64_t *hashes = allocate(profile->stacks.count, sizeof(*hashes));
	struct totals totals = {0};

	for (uint32_t id = 0; id < profile->stacks.count; id++)
		hashes[id] = hash_stack(profile, profile_stack(profile, id));
	for (size_t i = 0; i < profile->rows.count; i++) {
		const struct row *row = &profile->rows.items[i];
		const uint32_t *labels = profile_labels(profile, row->labels)->value;
		const uint64_t numbers[] = {labels[LABEL_PID], labels[LABEL_TID], labels[LABEL_CPU],
		                            row->time / MILLISECOND};
		uint64_t hash = XXH64(numbers, in_detail ? sizeof(numbers) : sizeof(*numbers),
		                      hashes[row->stack]);
		hash = mix_text(mix_text(hash, profile, labels[LABEL_COMM]), profile,
		                labels[LABEL_UNIT]);
		totals.count += row->count;
		totals.weight += row->weight;
		totals.fingerprint += hash * (uint64_t)row->count;
	}
	return totals;
}

struct totals totals_in(struct history *history, struct span range)
{
	AUTO(profile_destroy)
	struct profile *profile = ask(history, (struct history_query){.range = range});

	return totals_of(profile, false);
}

void assert_totals(struct totals got, struct totals expected)
{
	ck_assert_double_eq(got.count, expected.count);
	ck_assert_double_eq(got.weight, expected.weight);
	ck_assert_uint_eq(got.fingerprint, expected.fingerprint);
}

void assert_holds(struct history *history, struct generated_host *host, struct span range)
{
	assert_totals(totals_in(history, range), totals_of(host_samples(host, range), false));
}

bool has_note(const struct profile *profile, const char *part)
{
	for (size_t i = 0; i < profile->notes.count; i++)
		if (strstr(profile_string(profile, profile->notes.items[i]), part))
			return true;
	return false;
}

double status_number(struct history *history, const char *name)
{
	json_auto_t *status = history_status(history);

	ck_assert(json_is_number(json_object_get(status, name)));
	return json_number_value(json_object_get(status, name));
}

bool has_trouble(struct history *history, const char *part)
{
	json_auto_t *status = history_status(history);
	const char *message = json_string_value(json_object_get(status, "error"));

	return message && strstr(message, part);
}

int64_t run_sql(const char *text)
{
	AUTO_DATABASE struct database database = database_for_writing("./history.db");
	int64_t value = database_run(&database, SQL(text));

	ck_assert_msg(!database.code, "%s", database.error.message);
	return value;
}
