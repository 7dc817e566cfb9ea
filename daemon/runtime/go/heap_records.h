/* The sampled blocks that Go's runtime keeps for its own heap profile. */
#pragma once

#include "model/uprobe.h"

heap_records_reader go_heap_records;
