/* One page that opens offline: the files of page/, the result as JSON, and the text report. */
#include "host/report/html/html_data.h"
#include "host/report/markup.h"

#define EMBED(name, files)                                                                         \
	__asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection")
#define FILE_OF(name) ".incbin \"lib/host/report/html/page/" name "\"\n"

__attribute__((visibility("hidden"))) extern const char html_page[], html_style[], html_script[];

EMBED(html_page, FILE_OF("page.html"));
EMBED(html_style, FILE_OF("style.css"));
EMBED(html_script,
      FILE_OF("common.js") FILE_OF("findings.js") FILE_OF("timeline.js") FILE_OF("flame_tree.js")
              FILE_OF("flame.js") FILE_OF("tables.js") FILE_OF("holders.js") FILE_OF("main.js"));

/* Inside a script element, only "</" and "<!" are more than text. */
static void put_script_data(FILE *out, struct json_object *data)
{
	const char *text = json_object_to_json_string_ext(data, JSON_C_TO_STRING_NOSLASHESCAPE);

	for (const char *at; (at = strchr(text, '<')); text = at + 1) {
		fwrite(text, 1, (size_t)(at - text), out);
		fputs(at[1] == '/' || at[1] == '!' ? "\\u003c" : "<", out);
	}
	fputs(text, out);
}

/* Copies the page up to the marker, and returns what follows that. */
static const char *put_until(FILE *out, const char *page, const char *marker)
{
	const char *found = strstr(page, marker);

	fwrite(page, 1, (size_t)(found - page), out);
	return found + strlen(marker);
}

static char *text_report(const struct result *result)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		xmalloc_failed(BUFSIZ);
	write_text(out, result, &(struct report_style){ 0 });
	fclose(out);
	return text;
}

void write_html(FILE *out, const struct result *result, const struct report_style *style)
{
	char *text = text_report(result);
	char *verdict = xstrndup(text, strcspn(text, "\n"));
	struct json_object *data = html_data_of(result, style);
	const char *rest = put_until(out, html_page, "{{verdict}}");

	put_markup_text(out, verdict);
	rest = put_until(out, rest, "/* style */");
	fputs(html_style, out);
	rest = put_until(out, rest, "{{text}}");
	put_markup_text(out, text);
	rest = put_until(out, rest, "{{data}}");
	put_script_data(out, data);
	rest = put_until(out, rest, "/* script */");
	fputs(html_script, out);
	fputs(rest, out);
	json_object_put(data);
	free(verdict);
	free(text);
}
