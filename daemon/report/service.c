#include "report/service.h"

#include "base/text.h"

#define MAX_SERVICE_LENGTH 200
#define SHORT_CONTAINER_ID 12
#define UNIT_ENDING ".service"

/* Each name is a series in the backend, so whatever is numbered by the session or the CPU goes. */
uint32_t profile_add_service(struct profile *profile, uint32_t label_set)
{
	const uint32_t *labels = profile_labels(profile, label_set)->value;
	const char *own = profile_string(profile, labels[LABEL_SERVICE]);
	const char *container = profile_string(profile, labels[LABEL_CONTAINER]);
	const char *unit = profile_string(profile, labels[LABEL_UNIT]);
	const char *comm = profile_string(profile, labels[LABEL_COMM]);
	char name[MAX_SERVICE_LENGTH + 1];

	if (*own)
		text_clean(name, sizeof(name), own, strlen(own));
	else if (*container)
		text_clean(name, sizeof(name), container, strnlen(container, SHORT_CONTAINER_ID));
	else if (text_ends_with(unit, UNIT_ENDING) && !text_starts_with(unit, "user@"))
		text_clean(name, sizeof(name), unit, strlen(unit) - strlen(UNIT_ENDING));
	else
		text_clean(name, sizeof(name), comm, strcspn(comm, "/"));
	return profile_add_string(profile, *name ? name : "unknown");
}
