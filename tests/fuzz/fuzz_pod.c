/* An input is a pod, as the API server's JSON, and also the name of one. */
#include "base/text.h"
#include "fuzz.h"
#include "metadata/metadata.h"
#include "metadata/pod.h"
#include "profile/service.h"

static void check_labels(struct metadata *metadata, const char *id)
{
	AUTO(profile_destroy) struct profile *profile = profile_create(PROFILE_CPU);
	struct labels labels = {0};

	labels.value[LABEL_POD] = labels.value[LABEL_CONTAINER] = profile_add_string(profile, id);

	uint32_t label_set = profile_add_labels(profile, &labels);
	uint32_t strings = profile->strings.count;
	metadata_label(metadata, profile, &label_set, 1);
	EXPECT(*service_of(profile, label_set).text);
	metadata_unlabel(metadata, profile);
	EXPECT(profile->strings.count == strings);
	EXPECT(memcmp(profile_labels(profile, label_set), &labels, sizeof(labels)) == 0);
}

static bool run(struct cursor input)
{
	AUTO_FREE char *text = input_text(input);
	AUTO_FREE char *workload = pod_guess_workload(text, "node");
	json_auto_t *pod = json_loads(text, 0, NULL);
	json_auto_t *descriptions = json_object();
	struct metadata metadata = {0};
	json_t *fields;
	const char *id;

	EXPECT(!workload || *workload);
	pod_describe(pod, descriptions);
	metadata_take(&metadata, descriptions, SOURCE_API_SERVER);
	json_object_foreach(descriptions, id, fields)
		check_labels(&metadata, id);
	metadata_deinit(&metadata);
	return workload || json_object_size(descriptions) > 0;
}

static void add_seeds(void)
{
	add_text_seed("cart-7d9f8b6c5d-x2k4q");
	add_text_seed(
		"{\"metadata\":{\"uid\":\"u\",\"name\":\"a-29871234-x2k4q\",\"namespace\":\"n\","
		"\"labels\":{\"app.kubernetes.io/name\":\"s\"},\"ownerReferences\":[{"
		"\"controller\":true,\"kind\":\"Job\",\"name\":\"a-29871234\"}]},\"status\":{"
		"\"containerStatuses\":[{\"name\":\"c\",\"containerID\":\"cri-o://1\"}]}}");
}

FUZZ_TARGET(pod, "pod_guess_workload", "metadata_label")
