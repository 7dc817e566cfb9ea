/* /metrics is another view of the status. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* In Prometheus's text format. */
void metrics_write(json_t *status, FILE *out);
