#include "export/exporter.h"

#define LIST(name) &name##_exporter,

const struct exporter *const exporters[EXPORTER_COUNT] = {EXPORTERS(LIST)};
