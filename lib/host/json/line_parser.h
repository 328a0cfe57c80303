/*
 * Parses lines of JSON with json-c, which spends most of its time on building objects. The lines of
 * a log mostly differ only in their numbers, so the object of an earlier line is given the new
 * ones.
 */
#pragma once

#include "host/json/json_reader.h"

/* The value of the whole text, or NULL. `flags` are the tokener's. */
struct json_object *json_parse_strictly(struct json_tokener *tokener, int flags, const char *text);

struct line_parser;

struct line_parser *line_parser_new(void);
/* Accepts NULL. */
void line_parser_free(struct line_parser *parser);
/* The line's value, or NULL. The caller puts it, unchanged, before it parses the next. */
struct json_object *line_parser_parse(struct line_parser *parser, const char *line);
/* For reading the last line's object; or NULL. */
struct member_cache *line_parser_cache(const struct line_parser *parser);
/* Tells what was wrong with the last line, if that gave no object. */
struct json_tokener *line_parser_tokener(const struct line_parser *parser);
