#include "profile/service.h"

#include "base/text.h"

#define UNIT_ENDING ".service"
#define SHORT_CONTAINER_ID 12
#define KTHREADD_ALONE "2 "
#define KERNEL_SERVICE "kernel"

static struct service_name named(const char *text, size_t length)
{
	struct service_name name = {"unknown"};

	if (length > 0)
		text_clean(name.text, sizeof(name.text), text, length);
	return name;
}

/* systemd-run gives names such as run-u12.service, and a desktop such as app-editor-12.service. */
static bool is_one_off(const char *unit, const char *cgroup)
{
	if (STARTS_WITH_ANY(unit, "run-r", "run-u", "run-p")) {
		const char *rest = unit + strlen("run-r");
		return text_equal(rest + strspn(rest, "0123456789abcdef-i"), UNIT_ENDING);
	}
	return text_starts_with(unit, "app-") && strstr(cgroup, "/user@");
}

/* Sessions and one-off units are numbered and may run any command, so only their prefix is used. */
static struct service_name service_of_unit(const char *unit, const char *cgroup)
{
	if (!text_ends_with(unit, UNIT_ENDING) || is_one_off(unit, cgroup))
		return named(unit, strcspn(unit, "-@."));
	return named(unit, MIN(strcspn(unit, "@"), strlen(unit) - strlen(UNIT_ENDING)));
}

static bool is_kernel_thread(const struct profile *profile, const uint32_t *labels)
{
	return !labels[LABEL_EXE] &&
	       (text_equal(profile_string(profile, labels[LABEL_ANCESTORS]), KTHREADD_ALONE) ||
	        STARTS_WITH_ANY(profile_string(profile, labels[LABEL_COMM]), "swapper/",
	                        "kthreadd"));
}

void service_label_kernel_thread(struct profile *profile, struct labels *labels)
{
	if (!labels->value[LABEL_UNIT] && is_kernel_thread(profile, labels->value))
		labels->value[LABEL_SERVICE] = profile_add_string(profile, KERNEL_SERVICE);
}

/* Each name is a series in a backend, so none may change with a restart or a replica. */
struct service_name service_of(const struct profile *profile, uint32_t label_set)
{
	const uint32_t *labels = profile_labels(profile, label_set)->value;
	const char *workload = text_basename(profile_string(profile, labels[LABEL_WORKLOAD]));
	const char *given = profile_string(profile, labels[LABEL_SERVICE]);
	const char *comm = profile_string(profile, labels[LABEL_COMM]);

	if (!*given)
		given = *workload ? workload : profile_string(profile, labels[LABEL_POD_NAME]);
	if (*given)
		return named(given, strlen(given));
	/* Ignore a container's unit: it is named after the container's id, or is the engine's. */
	if (labels[LABEL_UNIT] && !labels[LABEL_CONTAINER])
		return service_of_unit(profile_string(profile, labels[LABEL_UNIT]),
		                       profile_string(profile, labels[LABEL_CGROUP]));
	if (is_kernel_thread(profile, labels))
		return (struct service_name){KERNEL_SERVICE};
	return named(comm, strcspn(comm, "/"));
}

int container_shown_length(const char *name_or_id)
{
	return name_or_id[strspn(name_or_id, "0123456789abcdef")] ? (int)strlen(name_or_id)
	                                                          : SHORT_CONTAINER_ID;
}
