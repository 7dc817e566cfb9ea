/*
 * The kernel's types that a BPF object's CO-RE relocations need. libbpf would read all of the
 * kernel's, and search them once for each of the object's, which is a quarter of the time of a
 * load.
 */
#pragma once

#include <bpf/libbpf.h>

/*
 * Opens an object that will be relocated against only those. They are found once for each
 * `original`, the address at which it is embedded. NULL, with errno, if that fails.
 */
struct bpf_object *core_types_open(const void *original, const void *bytes, size_t size);
