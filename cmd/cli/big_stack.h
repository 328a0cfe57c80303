/* libdw and the demangler put more on the stack than a low `ulimit -s` allows. */
#pragma once

/* Calls `run` with a stack of the usual size, and gives new threads one too. The limit stays. */
int run_on_big_stack(int (*run)(int argc, char **argv), int argc, char **argv);
