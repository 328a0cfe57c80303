#include "host/json/json.h"

#include "host/util/memory.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <json-c/printbuf.h>
#include <stdlib.h>
#include <string.h>

void json_put(struct json_object *object, const char *key, struct json_object *value)
{
	json_object_object_add_ex(object, key, value,
	                          JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT);
}

void json_put_text(struct json_object *object, const char *key, const char *bytes)
{
	json_put(object, key, json_of_text(bytes));
}

void json_put_number(struct json_object *object, const char *key, uint64_t number)
{
	json_put(object, key, json_object_new_uint64(number));
}

void json_put_flag(struct json_object *object, const char *key, bool flag)
{
	json_put(object, key, json_object_new_boolean(flag));
}

void json_put_text_if_set(struct json_object *object, const char *key, const char *bytes)
{
	if (bytes)
		json_put_text(object, key, bytes);
}

void json_put_number_if_set(struct json_object *object, const char *key, uint64_t number)
{
	if (number)
		json_put_number(object, key, number);
}

struct json_object *json_of_texts(const char *const *texts, size_t count)
{
	struct json_object *array = json_object_new_array();

	for (size_t i = 0; i < count; i++)
		json_object_array_add(array, json_of_text(texts[i]));
	return array;
}

static int print_verbatim(struct json_object *text, struct printbuf *out, int level, int flags)
{
	(void)level;
	(void)flags;
	return printbuf_memappend(out, json_object_get_string(text),
	                          json_object_get_string_len(text));
}

static int print_with_unicode_escapes(struct json_object *text, struct printbuf *out, int level,
                                      int flags)
{
	struct json_object *plain = json_object_new_string(json_object_get_string(text));
	char *escaped = text_with_unicode_escapes(json_line(plain));
	int result = printbuf_memappend(out, escaped, (int)strlen(escaped));

	(void)level;
	(void)flags;
	free(escaped);
	json_object_put(plain);
	return result;
}

/* json-c prints DEL and all beyond ASCII as they are, but U+009B begins an escape sequence. */
static void escape_controls(struct json_object *text)
{
	const char *at = json_object_get_string(text);

	while (*at && (unsigned char)*at < 0x7F)
		at++;
	if (*at)
		json_object_set_serializer(text, print_with_unicode_escapes, NULL, NULL);
}

struct json_object *json_of_text(const char *bytes)
{
	if (!bytes)
		return NULL;
	char *valid = text_as_utf8(bytes);
	struct json_object *text = json_object_new_string(valid);

	escape_controls(text);
	free(valid);
	return text;
}

struct json_object *json_of_hash(uint64_t hash)
{
	char digits[17];

	snprintf(digits, sizeof digits, "%016" PRIx64, hash);
	return json_object_new_string(digits);
}

struct json_object *json_of_address(uint64_t address)
{
	char digits[19];

	snprintf(digits, sizeof digits, "%#" PRIx64, address);
	return address ? json_object_new_string(digits) : NULL;
}

struct json_object *json_of_number(uint64_t number, bool is_known)
{
	return is_known ? json_object_new_uint64(number) : NULL;
}

const char *json_line(struct json_object *value)
{
	return json_object_to_json_string_ext(value, JSON_C_TO_STRING_SPACED |
	                                                     JSON_C_TO_STRING_NOSLASHESCAPE);
}

/* The text is not kept as userdata, which json-c 0.19 frees twice. */
struct json_object *json_frozen(struct json_object *value)
{
	struct json_object *text = json_object_new_string(json_line(value));

	json_object_set_serializer(text, print_verbatim, NULL, NULL);
	json_object_put(value);
	return text;
}

static void print_key(struct json_printer *printer, const char *key)
{
	fprintf(printer->out, "%c\n  \"%s\": ", printer->members++ ? ',' : '{', key);
}

void json_begin_array(struct json_printer *printer, const char *key)
{
	print_key(printer, key);
	fputc('[', printer->out);
	printer->elements = 0;
}

void json_print_element(struct json_printer *printer, struct json_object *value)
{
	fputs(printer->elements++ ? ",\n    " : "\n    ", printer->out);
	fputs(json_line(value), printer->out);
	json_object_put(value);
}

void json_end_array(struct json_printer *printer)
{
	fputs(printer->elements ? "\n  ]" : "]", printer->out);
}

void json_print_member(struct json_printer *printer, const char *key, struct json_object *value)
{
	if (json_object_is_type(value, json_type_array)) {
		json_begin_array(printer, key);
		for (size_t i = 0; i < json_object_array_length(value); i++)
			json_print_element(printer,
			                   json_object_get(json_object_array_get_idx(value, i)));
		json_end_array(printer);
	} else {
		print_key(printer, key);
		fputs(json_line(value), printer->out);
	}
	json_object_put(value);
}

void json_print_end(struct json_printer *printer)
{
	fputs("\n}\n", printer->out);
}

void json_print_members(struct json_printer *printer, struct json_object *object)
{
	for (struct lh_entry *member = json_object_get_object(object)->head; member;
	     member = member->next)
		json_print_member(printer, lh_entry_k(member), json_object_get(lh_entry_v(member)));
	json_object_put(object);
}

void json_print(FILE *out, struct json_object *object)
{
	struct json_printer printer = { .out = out };

	json_print_members(&printer, object);
	json_print_end(&printer);
}
