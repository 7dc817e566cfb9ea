#include "metadata/pod.h"

#include <ctype.h>

#include "base/json.h"
#include "base/memory.h"

#define DIGITS "0123456789"
/* Kubernetes's random suffixes have no vowels, and its hashes use only these ten characters. */
#define HASH_LETTERS "456789bcdf"
#define RANDOM_LETTERS HASH_LETTERS "2ghjklmnpqrstvwxz"
#define RANDOM_LENGTH 5
#define LONGEST_MADE_UP 63

/* The length of `name` without a suffix of '-' and `least` to `most` `letters`, or else 0. */
static int without_part(const char *name, int length, const char *letters, int least, int most)
{
	int start = length;

	while (start > 0 && strchr(letters, name[start - 1]))
		start--;
	if (start < 2 || name[start - 1] != '-' || length - start < least || length - start > most)
		return 0;
	return start - 1;
}

static int without_hash(const char *name, int length)
{
	return without_part(name, length, HASH_LETTERS, 6, 10);
}

/* A CronJob's Jobs end in the minutes since 1970. No hash has that first digit, so they differ. */
static int without_schedule(const char *name, int length)
{
	return without_hash(name, length) ? 0 : without_part(name, length, DIGITS, 8, 8);
}

/* The length of the name without the five random letters that controllers append, or else 0. */
static int owner_length(const char *name, int length)
{
	int owner = without_part(name, length, RANDOM_LETTERS, RANDOM_LENGTH, RANDOM_LENGTH);
	int cut = LONGEST_MADE_UP - RANDOM_LENGTH;

	/* A long name is truncated, in or before its hash, so that the suffix fits. */
	if (!owner && length == LONGEST_MADE_UP &&
	    strspn(name + cut, RANDOM_LETTERS) == RANDOM_LENGTH)
		return without_part(name, cut, HASH_LETTERS DIGITS, 1, 10) ?: cut;
	return owner;
}

char *pod_guess_workload(const char *name, const char *node)
{
	int length = strlen(name);
	int owner = owner_length(name, length);
	int static_pod = length - (int)strlen(node) - 1;
	int rest;

	if (*node && static_pod > 0 && name[static_pod] == '-' && text_ends_with(name, node))
		return format_text("%.*s", static_pod, name);
	if ((rest = without_hash(name, owner)))
		return format_text("deployment/%.*s", rest, name);
	/* An indexed Job's pods have their index between the Job's name and the random suffix. */
	if ((rest = without_schedule(name, without_part(name, owner, DIGITS, 1, 5) ?: owner)))
		return format_text("cronjob/%.*s", rest, name);
	if (owner)
		return format_text("%.*s", owner, name);
	if ((rest = without_part(name, length, DIGITS, 1, 4)))
		return format_text("statefulset/%.*s", rest, name);
	return NULL;
}

static json_t *controller_of(json_t *metadata)
{
	json_t *owner;
	size_t i;

	json_array_foreach(json_object_get(metadata, "ownerReferences"), i, owner)
		if (json_is_true(json_object_get(owner, "controller")))
			return owner;
	return NULL;
}

/*
 * A pod's Deployment or CronJob is inferred from the name of its ReplicaSet or Job, so that Ember
 * needs no RBAC permission to read those objects.
 */
static char *workload_of(json_t *metadata)
{
	json_t *owner = controller_of(metadata);
	const char *kind = json_text_in(owner, "kind");
	const char *name = json_text_in(owner, "name");
	int rest;

	if (!kind || !name)
		return json_text_in(metadata, "generateName")
		               ? pod_guess_workload(json_text_in(metadata, "name") ?: "", "")
		               : NULL;
	if (text_equal(kind, "Node"))
		return pod_guess_workload(json_text_in(metadata, "name") ?: "", name);
	if (text_equal(kind, "ReplicaSet") && (rest = without_hash(name, strlen(name))))
		return format_text("deployment/%.*s", rest, name);
	if (text_equal(kind, "Job") && (rest = without_schedule(name, strlen(name))))
		return format_text("cronjob/%.*s", rest, name);

	char *workload = format_text("%s/%s", kind, name);
	for (char *at = workload; *at != '/'; at++)
		*at = tolower((unsigned char)*at);
	return workload;
}

/* The order of precedence is that of OpenTelemetry's conventions. */
static const char *declared_service(json_t *metadata)
{
	json_t *labels = json_object_get(metadata, "labels");

	return json_text_in(json_object_get(metadata, "annotations"),
	               "resource.opentelemetry.io/service.name")
	               ?: json_text_in(labels, "app.kubernetes.io/instance")
	               ?: json_text_in(labels, "app.kubernetes.io/name");
}

static void describe_containers(json_t *statuses, json_t *descriptions)
{
	json_t *status;
	size_t i;

	json_array_foreach(statuses, i, status) {
		/* Such as containerd://ID. */
		const char *id = text_basename(json_text_in(status, "containerID") ?: "");
		if (*id)
			json_object_set_new(
				descriptions, id,
				json_pack("{s:s?}", "name", json_text_in(status, "name")));
	}
}

void pod_describe(json_t *pod, json_t *descriptions)
{
	static const char *const lists[] = {"containerStatuses", "initContainerStatuses",
	                                    "ephemeralContainerStatuses"};
	json_t *metadata = json_object_get(pod, "metadata");
	/* A static pod's real uid is in this annotation: its mirror pod has another. */
	const char *uid = json_text_in(json_object_get(metadata, "annotations"),
	                               "kubernetes.io/config.mirror")
	                          ?: json_text_in(metadata, "uid");
	AUTO_FREE char *workload = workload_of(metadata);

	if (!uid)
		return;
	json_object_set_new(descriptions, uid,
	                    json_pack("{s:s?,s:s?,s:s?,s:s?}", "name",
	                              json_text_in(metadata, "name"), "namespace",
	                              json_text_in(metadata, "namespace"), "workload", workload,
	                              "service", declared_service(metadata)));
	for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
		describe_containers(json_object_get(json_object_get(pod, "status"), lists[i]),
		                    descriptions);
}
