#include "export/exporter.h"

#define LIST(name) &name##_exporter,

const struct exporter *const exporters[] = {EXPORTERS(LIST)};
