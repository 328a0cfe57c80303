/* Children that were meant to die. */
#pragma once

#include "host/trace/model.h"

/*
 * By process ID, for the caller to free: whether it died of a signal that it brought on itself,
 * under a parent of the same program that waited for it and then exited with 0.
 */
bool *expected_deaths(const struct trace_catalog *catalog);
