/*
 * libc's string functions read whole vectors past the end of a string on purpose, so they cannot be
 * tested load by load. They run natively instead, behind a check of the bytes that they really use.
 */
#pragma once

/* Finds the forms that libc has chosen for this processor, and puts ours in their place. */
void string_functions_start(void);
