#include "metadata/host_files.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "metadata/engines.h"
#include "metadata/kubelet_logs.h"
#include "metadata/metadata.h"

/* The kubelet creates a container's link in /var/log/containers only after the container starts. */
#define KUBELET_LAG (100 * MILLISECOND)

void host_files_ask(json_t *question, const char *id, bool is_of_pod, int64_t user)
{
	json_object_set_new(question, id,
	                    json_pack("{s:b,s:I}", "pod", is_of_pod, "user", (json_int_t)user));
}

static bool is_of_pod(json_t *details)
{
	return json_is_true(json_object_get(details, "pod"));
}

static json_t *describe_all(int root, json_t *question)
{
	json_t *descriptions = json_object();
	json_t *details;
	const char *id;

	kubelet_logs_describe(root, question, descriptions);
	json_object_foreach(question, id, details)
		if (!is_of_pod(details) && strlen(id) == MAX_METADATA_ID &&
		    !id[strspn(id, "0123456789abcdef")])
			json_object_set_new(descriptions, id,
			                    engines_describe(root, id,
			                                     json_integer_value(json_object_get(
								     details, "user"))));
	return descriptions;
}

static bool lacks_part_of_pod(json_t *question, json_t *descriptions)
{
	json_t *details;
	const char *id;

	json_object_foreach(question, id, details)
		if (is_of_pod(details) && !json_object_get(descriptions, id))
			return true;
	return false;
}

int host_files_serve(int socket, struct error *error)
{
	const char *path = getenv("EMBER_HOST_ROOT") ?: "/";
	AUTO_CLOSE int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root < 0)
		return fail(
			error, -errno,
			"cannot open %s (%s), so containers have no names: correct EMBER_HOST_ROOT",
			path, strerror(errno));

	AUTO(fclose) FILE *stream = fdopen(socket, "r+");
	json_auto_t *question = json_loadf(stream, 0, NULL);
	json_auto_t *descriptions = describe_all(root, question);
	if (lacks_part_of_pod(question, descriptions)) {
		usleep(KUBELET_LAG / MICROSECOND);
		kubelet_logs_describe(root, question, descriptions);
	}
	json_dumpf(descriptions, stream, JSON_COMPACT);
	return 0;
}
