/* C++'s operators new and delete. */
#pragma once

/* Finds out whether the program replaces any of them. */
void operators_start(void);
/* Sends those who would find the C++ library's operators by other ways to ours. */
void operators_redirect_library(void);
