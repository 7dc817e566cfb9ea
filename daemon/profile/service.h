/* The one rule that names a sample's service, for selectors, reports and push alike. */
#pragma once

#include "profile/profile.h"

/* The labels that the rule reads. */
#define SERVICE_LABELS                                                                         \
	(1U << LABEL_SERVICE | 1U << LABEL_WORKLOAD | 1U << LABEL_POD_NAME |                   \
	 1U << LABEL_CONTAINER | 1U << LABEL_UNIT | 1U << LABEL_COMM | 1U << LABEL_ANCESTORS | \
	 1U << LABEL_EXE | 1U << LABEL_CGROUP)

struct service_name {
	char text[201];
};

struct service_name service_of(const struct profile *profile, uint32_t label_set);
/* Declares a kernel thread's service: pprof and downsampling drop the ancestors that tell it. */
void service_label_kernel_thread(struct profile *profile, struct labels *labels);

/* How many characters to show: all of a name, but only 12 digits of an id, as Docker does. */
int container_shown_length(const char *name_or_id);
