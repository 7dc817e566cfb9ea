/* The code reader for HotSpot, which needs no option and writes nothing to the JVM. */
#pragma once

#include "runtime/code_map.h"
#include "runtime/hotspot/layout.h"

extern const struct code_reader hotspot_reader;

/* What `attach` does once it has found libjvm.so. NULL to refuse. */
struct code_map *hotspot_reader_create(struct process_memory memory, symbol_finder *find,
                                       void *context);
