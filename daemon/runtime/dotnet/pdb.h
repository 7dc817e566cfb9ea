/* The source lines in a portable PDB, which is metadata with tables of its own. */
#pragma once

#include "runtime/dotnet/metadata.h"
#include "runtime/runtime.h"

/* The path of the PDB beside the assembly at `image`, as the process sees it; or NULL. Blocks. */
char *pdb_locate(uint32_t pid, uint64_t image);
/*
 * Unpacks the PDB embedded in the assembly at `image`, as an excerpt at address 0. Empty if it is
 * larger than `room`.
 */
struct buffer pdb_unpack(struct vm_memory *vm, uint64_t image, size_t room);
/* The descriptor, or -errno. Blocks. */
int pdb_open(uint32_t pid, const char *path);

/*
 * Sets the file and the line of a place in a method, unless the PDB that begins at `root` was not
 * made with that assembly.
 */
void pdb_find_line(struct vm_memory *vm, uint64_t root, const struct metadata *assembly,
                   uint32_t row, uint32_t il_offset, struct code_description *ret);
