#include "host/stacks/frame_json.h"

void json_put_location(struct json_object *object, const struct frame *frame)
{
	json_put(object, "function", frame ? json_of_text(frame->function) : NULL);
	json_put(object, "file", frame ? json_of_text(frame->file) : NULL);
	json_put(object, "line", frame ? json_of_number(frame->line, frame->line) : NULL);
}
