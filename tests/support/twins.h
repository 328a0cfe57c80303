/* Runs the programs in tests/programs/access, each of which is its own clean twin: see excess.h. */
#pragma once

#include "shell.h"

/* Builds the source as ./app. `compiler` may bring flags. */
void build_twins(const char *compiler, const char *source, const char *flags);
/* Without its bugs the command must pass, and print what it prints alone. */
void check_clean_twin(const char *command);
/* That, and with its bugs it must go on to its end, with the findings that the source marks. */
void check_twins(const char *command);
/* Builds it with gcc, and checks the twins. */
void check_program(const char *source, const char *flags);
