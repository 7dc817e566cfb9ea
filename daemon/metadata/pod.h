/* What a Kubernetes pod is called, and what it is a replica of. */
#pragma once

#include <jansson.h>

/* Adds the pod and its containers to `descriptions`, from the API server's object. */
void pod_describe(json_t *pod, json_t *descriptions);

/* The workload that a pod of this name seems to belong to, or NULL. The caller frees it. */
char *pod_guess_workload(const char *name, const char *node);
