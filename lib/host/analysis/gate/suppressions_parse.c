#include "host/analysis/gate/suppressions.h"

#include "host/symbols/names.h"
#include "host/util/text.h"
#include "shared/base/number.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

struct parser {
	char *rest;
	const char *file;
	uint32_t line;
	struct failure *failure;
	ARRAY(struct frame_pattern) frames; /* of the rule under way */
};

static char *trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]); end--)
		text[end - 1] = '\0';
	return text;
}

/* The next line that is neither blank nor a comment, or NULL. */
static char *next_line(struct parser *parser)
{
	while (*parser->rest) {
		char *line = parser->rest;
		char *end = line + strcspn(line, "\r\n");

		parser->rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
		parser->line++;
		*end = '\0';
		line = trim(line);
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

static bool reject(const struct parser *parser, const char *expected, const char *found)
{
	if (!found)
		return failure_set(parser->failure, "%s:%u: expected %s, but the file ends",
		                   parser->file, parser->line, expected);
	return failure_set(parser->failure, "%s:%u: expected %s, not '%.80s'", parser->file,
	                   parser->line, expected, found);
}

/* What follows the prefix, or NULL if the line does not begin with it. */
static char *after(char *line, const char *prefix)
{
	size_t length = strlen(prefix);

	return line && strncasecmp(line, prefix, length) == 0 ? line + length : NULL;
}

static bool parse_leak_kinds(struct parser *parser, char *list, unsigned *targets)
{
	/* heaptrace takes a block with an interior pointer as reachable: none is "possible". */
	static const struct {
		const char *name;
		unsigned targets;
	} kinds[] = {
		{ "definite", TARGET_DIRECT_LEAK },
		{ "indirect", TARGET_INDIRECT_LEAK },
		{ "all", TARGET_LEAK },
		{ "possible", 0 },
		{ "reachable", 0 },
		{ "none", 0 },
	};

	*targets = 0;
	while (list) {
		const char *word = trim(strsep(&list, ","));
		size_t i = 0;

		while (i < COUNT_OF(kinds) && strcasecmp(word, kinds[i].name) != 0)
			i++;
		if (i == COUNT_OF(kinds))
			return reject(parser,
			              "definite, indirect, possible, reachable, all or none", word);
		*targets |= kinds[i].targets;
	}
	return true;
}

/* Only * and ? are special to Valgrind. */
static char *as_glob(const char *pattern)
{
	char *glob = xmalloc(2 * strlen(pattern) + 1);
	char *out = glob;

	for (; *pattern; pattern++) {
		if (*pattern == '[' || *pattern == '\\')
			*out++ = '\\';
		*out++ = *pattern;
	}
	*out = '\0';
	return glob;
}

static bool parse_frame(struct parser *parser, char *line)
{
	static const char *const prefixes[] = {
		[PATTERN_FUNCTION] = "fun:", [PATTERN_OBJECT] = "obj:", [PATTERN_SOURCE] = "src:"
	};
	struct frame_pattern pattern = { 0 };
	char *text = NULL;

	while (pattern.kind < PATTERN_ANY_FRAMES && !(text = after(line, prefixes[pattern.kind])))
		pattern.kind++;
	if (!line || (text ? !*text : strcmp(line, "...") != 0))
		return reject(parser, "fun:NAME, obj:PATH, src:FILE, '...' or '}'", line);
	char *colon = text && pattern.kind == PATTERN_SOURCE ? strrchr(text, ':') : NULL;

	if (colon) {
		uint64_t number;

		if (!parse_count(colon + 1, &number) || number > UINT32_MAX)
			return reject(parser, "a line number", colon + 1);
		pattern.line = (uint32_t)number;
		*colon = '\0';
	}
	/* Its path differs between distributions and processors. */
	if (pattern.kind == PATTERN_OBJECT && strstr(text, "vgpreload_memcheck"))
		pattern.glob = xstrdup(VALGRIND_PRELOAD);
	else if (text)
		pattern.glob = as_glob(trim(text));
	/* Valgrind names a function with its version and the suffix of a clone, and we without. */
	if (pattern.kind == PATTERN_FUNCTION && pattern.glob && *pattern.glob) {
		char *plain = symbol_without_suffixes(pattern.glob);

		free(pattern.glob);
		pattern.glob = plain;
		widen_constructor_pattern(plain);
	}
	array_push(&parser->frames, pattern);
	return true;
}

static bool parse_frames(struct parser *parser, char *line)
{
	bool names_a_frame = false;

	for (; !line || strcmp(line, "}") != 0; line = next_line(parser)) {
		if (!parse_frame(parser, line))
			return false;
		names_a_frame |= parser->frames.items[parser->frames.count - 1].glob != NULL;
	}
	return names_a_frame || reject(parser, "at least one fun:, obj: or src: line", line);
}

static bool parse_memcheck_entry(struct parser *parser, const char *kind, struct suppression *rule)
{
	static const struct {
		const char *glob;
		unsigned targets;
		bool has_extra_line;
	} kinds[] = {
		{ "Leak", TARGET_LEAK, false },
		{ "Free", TARGET_BAD_FREE, false },
		{ "Addr@(1|2|4|8|16|32)", TARGET_BAD_ACCESS, false },
		{ "@(Param|FishyValue)", 0, true },
		{ "@(Value@(0|1|2|4|8|16|32)|Cond|Jump|Overlap|User|CoreMem|Mempool)", 0, false },
		{ "@(ReallocZero|UnsafeZeroSize|BadAlign|BadSize|SizeMismatch|AlignMismatch)", 0,
		  false },
	};
	size_t i = 0;

	while (i < COUNT_OF(kinds) &&
	       fnmatch(kinds[i].glob, kind, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
		i++;
	if (i == COUNT_OF(kinds))
		return reject(parser, "a kind of Memcheck error, such as Leak", kind);
	char *line = next_line(parser);
	char *list = after(line, "match-leak-kinds:");

	rule->targets = kinds[i].targets;
	if (list && rule->targets == TARGET_LEAK) {
		if (!parse_leak_kinds(parser, list, &rule->targets))
			return false;
		line = next_line(parser);
	} else if (kinds[i].has_extra_line) {
		line = next_line(parser);
	}
	return parse_frames(parser, line);
}

static bool parse_valgrind_entry(struct parser *parser, struct suppression *rule)
{
	char *line = next_line(parser);

	if (!line || strcmp(line, "}") == 0)
		return reject(parser, "the entry's name", line);
	rule->name = xstrdup(line);
	line = next_line(parser);
	char *colon = line ? strchr(line, ':') : NULL;

	if (!colon || after(line, "fun:") || after(line, "obj:") ||
	    after(line, "match-leak-kinds:"))
		return reject(parser, "the entry's name and then TOOL:KIND", line);
	*colon = '\0';
	if (strcasestr(line, "Memcheck"))
		return parse_memcheck_entry(parser, trim(colon + 1), rule);
	while ((line = next_line(parser)) && strcmp(line, "{") != 0)
		if (strcmp(line, "}") == 0)
			return true;
	return reject(parser, "'}'", line);
}

static bool parse_rule(struct parser *parser, char *line, struct suppression *rule)
{
	const char *pattern = after(line, "leak:");

	if (strcmp(line, "{") == 0)
		return parse_valgrind_entry(parser, rule);
	/* An empty pattern is a slip that would hide every leak. */
	if (!pattern || !*pattern)
		return reject(parser, "leak:PATTERN or a Valgrind entry's '{'", line);
	rule->name = xstrdup(line);
	array_push(&parser->frames, (struct frame_pattern){ PATTERN_LSAN, xstrdup(pattern), 0 });
	rule->targets = TARGET_LEAK;
	return true;
}

static void add_rule(struct suppressions *suppressions, const struct suppression *rule,
                     struct parser *parser)
{
	const struct frame_pattern *frames = parser->frames.items;

	array_push(&suppressions->rules, *rule);
	if (rule->targets && parser->frames.count)
		rule_tree_add(&suppressions->tree,
		              frames[0].kind == PATTERN_LSAN ? LSAN_RULES : rule->targets, frames,
		              parser->frames.count, (uint32_t)suppressions->rules.count);
	else
		for (size_t i = 0; i < parser->frames.count; i++)
			free(frames[i].glob);
	parser->frames.count = 0;
}

bool suppressions_parse(struct suppressions *suppressions, const char *text, const char *file,
                        struct failure *failure)
{
	char *copy = xstrdup(text);
	struct parser parser = { .rest = copy, .file = file, .failure = failure };
	bool ok = true;

	for (char *line; ok && (line = next_line(&parser));) {
		struct suppression rule = { .file = xstrdup(file), .line = parser.line };

		ok = parse_rule(&parser, line, &rule);
		if (!ok)
			rule.targets = 0;
		add_rule(suppressions, &rule, &parser);
	}
	array_free(&parser.frames);
	free(copy);
	return ok;
}

void suppressions_free(struct suppressions *suppressions)
{
	for (size_t i = 0; i < suppressions->rules.count; i++) {
		struct suppression *rule = &suppressions->rules.items[i];

		free(rule->name);
		free(rule->file);
	}
	array_free(&suppressions->rules);
	rule_tree_free(&suppressions->tree);
}

void widen_constructor_pattern(char *pattern)
{
	if (!starts_with(pattern, "_Z"))
		return;
	for (char *at = pattern; (at = strpbrk(at + 1, "CD"));)
		if ((at[1] == '1' || at[1] == '2') && at[2] && strchr("EIB", at[2]))
			at[1] = '?';
}
