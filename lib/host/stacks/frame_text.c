#include "host/stacks/frame_text.h"

#include "host/util/memory.h"

#include <inttypes.h>

const char *frame_module_name(const struct frame *frame)
{
	return frame->module ? lbasename(frame->module) : "?";
}

char *frame_location(const struct frame *frame, const char *file)
{
	if (frame_has_line(frame))
		return xasprintf("%s:%" PRIu32, file, frame->line);
	return xasprintf("%s+%#" PRIx64, frame_module_name(frame), frame->address);
}

char *frame_label(const struct frame *frame)
{
	if (!frame || frame->function)
		return xstrdup(frame ? frame->function : "(no stack)");
	return frame_location(frame, frame->file ? lbasename(frame->file) : NULL);
}

char *frame_description(const struct frame *frame)
{
	if (frame->function && !frame_has_line(frame))
		return xasprintf("%s (%s)", frame->function, frame_module_name(frame));
	char *location = frame_location(frame, frame->file);

	return frame->function ? reconcat(location, frame->function, " (", location, ")", NULL)
	                       : location;
}
