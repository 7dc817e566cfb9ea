#include "output/summary_file.h"

#include "output/output_file.h"
#include "report/summary.h"

void summary_deinit(struct summary *summary)
{
	json_decref(summary->hosts);
}

static void describe_profile(const struct profile *profile, json_t *entry)
{
	struct quality quality = {0};
	struct span asked = profile->info.asked;
	json_t *covered = json_array();

	quality_add(&quality, profile);
	quality_to_json(&quality, entry);
	for (size_t i = 0; i < profile->covered.count; i++)
		json_array_append_new(
			covered, json_pack("[oo]", json_seconds(profile->covered.items[i].start),
		                           json_seconds(profile->covered.items[i].end)));
	json_object_set_new(entry, "from", asked.end ? json_seconds(asked.start) : json_null());
	json_object_set_new(entry, "to", asked.end ? json_seconds(asked.end) : json_null());
	json_object_set_new(entry, "seconds", json_seconds(profile_duration(profile)));
	json_object_set_new(entry, "covered", covered);
	json_object_set_new(entry, "notes", summary_notes(profile));
}

void summary_add(struct summary *summary, const char *host, const struct profile *profile,
                 const char *failure)
{
	if (!summary->path)
		return;

	json_t *entry = json_pack("{s:s?,s:o?}", "host", host, "error",
	                          failure ? json_text(failure) : NULL);

	if (profile) {
		describe_profile(profile, entry);
		quality_add(&summary->total, profile);
		summary->duration = MAX(summary->duration, profile_duration(profile));
	}
	summary->hosts = summary->hosts ?: json_array();
	json_array_append_new(summary->hosts, entry);
}

int summary_write(const struct summary *summary, struct error *error)
{
	if (!summary->path)
		return 0;

	AUTO_OUTPUT_FILE struct output_file file = {0};
	AUTO(json_decref) json_t *object = json_object();

	quality_to_json(&summary->total, object);
	json_object_set_new(object, "seconds", json_seconds(summary->duration));
	json_object_set_new(object, "hosts", json_incref(summary->hosts) ?: json_array());
	TRY(output_file_open(&file, summary->path, error));
	json_dumpf(object, file.stream, JSON_INDENT(2) | JSON_REAL_PRECISION(16));
	fputc('\n', file.stream);
	return output_file_commit(&file, error);
}
