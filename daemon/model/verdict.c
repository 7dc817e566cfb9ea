#include "model/verdict.h"

#include <stdarg.h>

void add_verdict(json_t *checks, const char *name, enum verdict verdict, const char *fix,
                 const char *format, ...)
{
	static const char *const statuses[] = {"ok", "warning", "problem"};
	va_list arguments;

	va_start(arguments, format);
	json_t *detail = json_vsprintf(format, arguments);
	va_end(arguments);
	json_array_append_new(checks,
	                      json_pack("{ss ss so ss}", "name", name, "status", statuses[verdict],
	                                "detail", detail, "fix", verdict == VERDICT_OK ? "" : fix));
}
