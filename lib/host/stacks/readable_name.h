/* C++ names as their authors write them. */
#pragma once

/*
 * With std::string so spelt, and without default template arguments. One that is still long loses
 * its innermost brackets' contents, and at last its middle. The caller frees it.
 */
char *readable_name(const char *function);
