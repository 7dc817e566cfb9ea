/* The helpers that read debug files. Their settings are the whole struct config. */
#pragma once

#include "supervisor/helpers.h"

/* From this machine's files, and those of its containers. */
int lines_helper_run(const struct helper_call *call, struct error *error);
int names_helper_run(const struct helper_call *call, struct error *error);

/* From a debuginfod server, and from nothing that the server's user could not read. */
int debuginfod_helper_permit(const void *settings, struct error *error);
int debuginfod_helper_prepare(const struct helper_call *call, const struct account *account,
                              struct error *error);
int debuginfod_helper_run(const struct helper_call *call, struct error *error);
