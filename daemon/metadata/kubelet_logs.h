/* The kubelet names its log folders after the pods and containers, whatever the runtime. */
#pragma once

#include <jansson.h>

/* Describes the pods and containers whose ids are keys of `wanted`. */
void kubelet_logs_describe(int root, json_t *wanted, json_t *descriptions);
