/*
 * Learns which test case is running. Frameworks are mostly linked into the executable, where no
 * preloading reaches, and the program's code is never patched. But each calls the C or C++ library
 * at the edges of a test, so those calls are rebound in the module that holds it, and only there.
 */
#pragma once

struct symbol_file;

void frameworks_start(const struct symbol_file *executable);
