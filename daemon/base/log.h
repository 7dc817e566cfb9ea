/* One line to stderr for each call, safe from any thread. Control bytes are replaced. */
#pragma once

/* Names the process at the start of each line. Borrows `name` for good. */
void log_set_name(const char *name);
void log_line(const char *level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_info(...) log_line("", __VA_ARGS__)
#define log_warning(...) log_line("warning: ", __VA_ARGS__)
#define log_error(...) log_line("error: ", __VA_ARGS__)
