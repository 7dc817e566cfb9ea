/* Reads the exact counts that a trigger keeps in the kernel, through bpf/ledger.h. */
#pragma once

#include "sample/triggers/trigger.h"

typedef void name_subject(const void *subject, char name[LEAF_NAME_SIZE]);

void ledger_flush(const struct trigger *trigger, int stream, const struct trigger_outlet *outlet,
                  name_subject *name);
/* Deletes the entries that no other stream has a part in. */
void ledger_stop(struct trigger *trigger, int stream);
