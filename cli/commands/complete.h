/* What a shell may offer on emberctl's command line. No daemon is asked. */
#pragma once

#include "command.h"
#include "options/completion.h"

void complete_before_command(struct completion *completion, const struct option_use *uses);
void complete_in_command(struct completion *completion, const struct command *command,
                         const struct option_use *uses);
