/* Tells the shells' completion scripts what may follow, from the commands' own option tables. */
#pragma once

#include "cli/cli.h"

/*
 * `words` follow "heaptrace" on the command line; the last is the one being typed. Prints one of
 *
 *   files N, folders N   complete a path, after the word's first N characters
 *   program N            after the command's name and N more words, another command's line begins
 *   pids 0
 *   words N              and then a line for each candidate: the word, a tab, what it means
 */
void complete(const struct command *const commands[], size_t command_count, char **words);
