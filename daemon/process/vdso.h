/* The code that the kernel maps into every process, and that no file holds. */
#pragma once

#include "base/cursor.h"
#include "process/process.h"

/* Its ELF image, which is never freed, or an empty cursor. May block. Any thread may call it. */
struct cursor vdso_image(const struct lineage *lineage, const struct mapping *mapping);
