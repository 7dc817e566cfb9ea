/*
 * Reading a mapped file past its end raises SIGBUS, and anyone may shrink a file that we have
 * mapped. Inside a guard such a page reads as zeros instead, so a reader runs to its end and
 * frees what it holds. Guards nest, and each thread has its own.
 */
#pragma once

#include <signal.h>

typedef volatile sig_atomic_t guard_flag;

guard_flag *guard_enter(guard_flag *faulted);
void guard_leave(guard_flag **outer);

/* Until the end of the scope. A fault sets *faulted. */
#define GUARD_MAPPINGS(faulted) \
	__attribute__((cleanup(guard_leave), unused)) guard_flag *outer_guard = guard_enter(faulted)
