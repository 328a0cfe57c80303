VERSION := 0.1.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
BUILD ?= build

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DHEAPTRACE_VERSION='"$(VERSION)"' -Ilib -Iinclude $(WARNINGS)
LIBS := -ljson-c -lzstd -ldw -lelf -liberty -lz -lm -pthread

# These parts run inside the user's process, and are compiled a second time for it.
GUEST_DIRS := lib/unwind lib/scan lib/runtime
HOST_SOURCES := $(filter-out $(GUEST_DIRS:=/%),$(wildcard lib/*/*.c))
COMMAND_SOURCES := $(wildcard cmd/*.c)
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*_test.c))

host = $(patsubst %.c,$(BUILD)/obj/host/%.o,$(1))

.PHONY: all test clean
.SECONDARY:

all: $(BUILD)/bin/heaptrace

$(BUILD)/obj/host/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/host.a: $(call host,$(HOST_SOURCES))
	$(RM) $@
	$(AR) rcsT $@ $^

$(BUILD)/bin/heaptrace: $(call host,$(COMMAND_SOURCES)) $(BUILD)/obj/host.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/tests/%_test: $(call host,tests/%_test.c $(SUPPORT_SOURCES)) $(BUILD)/obj/host.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

# `make run-NAME` runs tests/NAME_test.c alone.
run-%: $(BUILD)/tests/%_test all
	SOURCE_DIR='$(CURDIR)' BUILD_DIR='$(abspath $(BUILD))' $<

test: $(patsubst $(BUILD)/tests/%_test,run-%,$(TESTS))

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
