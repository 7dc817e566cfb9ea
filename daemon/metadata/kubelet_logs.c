#include "metadata/kubelet_logs.h"

#include "base/file.h"
#include "base/host_name.h"
#include "base/json.h"
#include "base/memory.h"
#include "metadata/pod.h"

#define LOG_ENDING ".log"

/* NAMESPACE_POD_UID. No name in Kubernetes holds an underscore. */
static void describe_pod(char *entry, json_t *wanted, json_t *descriptions)
{
	const char *namespace = strsep(&entry, "_");
	const char *name = strsep(&entry, "_");

	if (!entry || !json_object_get(wanted, entry))
		return;

	AUTO_FREE char *workload = pod_guess_workload(name, host_system().nodename);
	json_object_set_new(descriptions, entry,
	                    json_pack("{s:o,s:o,s:o}", "name", json_text(name), "namespace",
	                              json_text(namespace), "workload", json_text(workload ?: "")));
}

/* POD_NAMESPACE_CONTAINER-ID.log */
static void describe_container(char *entry, json_t *wanted, json_t *descriptions)
{
	char *name = strrchr(entry, '_');
	char *id = name ? strrchr(name, '-') : NULL;

	if (!id || !text_ends_with(id, LOG_ENDING))
		return;
	*strrchr(id, '.') = '\0';
	*id++ = '\0';
	if (json_object_get(wanted, id))
		json_object_set_new(descriptions, id,
		                    json_pack("{s:o}", "name", json_text(name + 1)));
}

static void describe_folder(int root, const char *path, json_t *wanted, json_t *descriptions,
                            void (*describe)(char *entry, json_t *wanted, json_t *descriptions))
{
	AUTO(closedir) DIR *folder = open_folder_beneath(root, path);

	for (struct dirent *entry; folder && (entry = readdir(folder));)
		describe(entry->d_name, wanted, descriptions);
}

void kubelet_logs_describe(int root, json_t *wanted, json_t *descriptions)
{
	describe_folder(root, "/var/log/pods", wanted, descriptions, describe_pod);
	describe_folder(root, "/var/log/containers", wanted, descriptions, describe_container);
}
