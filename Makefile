# make              builds into build/, laid out as an installed tree; installs nothing
# make demo         records a small buggy program, reports on it and replays it
# make test         runs every test; `make run-NAME` runs NAME_test.c, or the folder NAME, under tests/
# make test-systems tries other systems, as root and slowly: SYSTEMS='NAME...' of tests/systems/NAME_test.sh
# make aarch64      cross-compiles into build/aarch64/; tests/systems/aarch64/run.sh runs a command there
# make lint         checks C, the order of includes, shell, Python, JavaScript and the manual
# make bench        compares with other tools; BENCH=--help lists the choices
# make fuzz         fuzzes the readers of traces, logs, unwind tables and code: FUZZ=NAME... FUZZ_SECONDS=N
#                   FUZZ_RUNS=N instead tries N inputs, from the seeds alone and a fixed random seed
# make deps GOAL    first installs the Debian packages that GOAL needs and that are missing
# make portable     packs build/heaptrace-VERSION-linux-ARCH.tar.gz, for any glibc from 2.28 on; ARCH=aarch64
# make install      under PREFIX and DESTDIR; also uninstall, dist and deb
# SANITIZE=1        checks invariants, and builds all but the runtime with ASan and UBSan, into build/sanitize/
# ZYDIS=no          builds without the Zydis 4 decoder, and so without the checks of reads and writes
# V=1               prints each command, in place of a short line for each file

VERSION := 0.1.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
BUILD ?= $(if $(SANITIZE),build/sanitize,build)

# A folder that is named for a processor is built for that one alone.
PROCESSORS := x86_64 aarch64
PROCESSOR := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

# Zydis decodes only x86-64.
ifneq ($(PROCESSOR),x86_64)
override ZYDIS := no
endif
# Without Zydis 4 at hand or in apt, as on Ubuntu 22.04, the rest still builds.
HAS_ZYDIS := echo ZYDIS_VERSION | $(CC) $(CPPFLAGS) -include Zydis/Zydis.h -E - 2>/dev/null | tail -n 1 | grep -q 0x0004
APT_HAS_ZYDIS := apt-cache show libzydis-dev 2>/dev/null | grep -q '^Version: 4'
ifndef ZYDIS
ZYDIS := $(shell { $(HAS_ZYDIS) || $(APT_HAS_ZYDIS); } && echo yes || echo no)
ZYDIS_IS_MISSING := $(filter no,$(ZYDIS))
endif
WITH_ZYDIS := $(filter-out no,$(ZYDIS))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla
BASE_FLAGS := -std=gnu11 -fsigned-char -D_GNU_SOURCE -DHEAPTRACE_VERSION='"$(VERSION)"' -Ilib -Icmd -Itests -Iinclude $(WARNINGS)
BASE_FLAGS += $(if $(SANITIZE),-DHEAPTRACE_CHECKED)
# A static libelf has an xmalloc and a crc32 of its own, so the real ones come first.
LIBS := -ljson-c -liberty -lz -ldw -lelf -lzstd -llzma -lm -pthread $(if $(filter yes,$(ZYDIS)),-lZydis) -ldl $(LDLIBS)
# Packing fields into vectors stalls on the narrow stores that have just written them.
SCALAR_FLAGS := -fno-tree-slp-vectorize
HOST_CFLAGS := $(CFLAGS) $(SCALAR_FLAGS) $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover)

# What is shared is compiled once for each side.
sources_under = $(sort $(shell find $(1) $(patsubst %,-name % -prune -o,$(filter-out $(PROCESSOR),$(PROCESSORS))) -name '*.[cS]' -print))
OTHER_DECODER := $(if $(WITH_ZYDIS),no_decoder.c,decoder.c)
OTHER_HOST_DECODERS := $(addprefix lib/host/record/,$(OTHER_DECODER) $(if $(filter bundled,$(ZYDIS)),decoder.c,bundled_decoder.c))
SHARED_SOURCES := $(call sources_under,lib/shared)
HOST_SOURCES := $(SHARED_SOURCES) \
	$(filter-out $(OTHER_HOST_DECODERS) lib/host/replay/worker/% lib/host/trace/public/%,$(call sources_under,lib/host))
GUEST_SOURCES := $(SHARED_SOURCES) $(filter-out %/x86_64/$(OTHER_DECODER) lib/guest/api/linked/% lib/guest/attach/%,$(call sources_under,lib/guest))
# Always optimised: its frames must stay small, and it is what the user waits for.
GUEST_CFLAGS := $(CFLAGS) -O2 -fPIC -fvisibility=hidden -fno-plt -fno-strict-aliasing \
	-fexceptions $(SCALAR_FLAGS) -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free
COMMAND_SOURCES := $(call sources_under,cmd)
SUPPORT_SOURCES := $(call sources_under,tests/support)
TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(call sources_under,tests/unit tests/commands tests/runtime)))
TESTS := $(filter-out $(if $(filter x86_64-no,$(PROCESSOR)-$(ZYDIS)),$(BUILD)/tests/runtime/access/%),$(TESTS))

# Debian's zsh searches another folder under /usr than under any other prefix.
ZSH_FUNCTIONS := share/zsh/$(if $(and $(filter /usr,$(PREFIX)),$(wildcard /etc/debian_version)),vendor-completions,site-functions)

# What `make` builds and `make install` copies, by its path under both build/ and PREFIX.
PRODUCTS := bin/heaptrace lib/heaptrace/libheaptrace-preload.so lib/heaptrace/libheaptrace-attach.so
PRODUCTS += libexec/heaptrace/heaptrace-replay
PRODUCTS += $(addprefix lib/,libheaptrace-trace.a libheaptrace-trace.so libheaptrace-trace.so.0 pkgconfig/heaptrace-trace.pc)
PRODUCTS += $(addprefix lib/,libheaptrace.a libheaptrace.so libheaptrace.so.0 pkgconfig/heaptrace.pc)
PRODUCTS += $(wildcard include/heaptrace/*.h)
PRODUCTS += $(foreach section,1 3 5 7,$(patsubst man/%,share/man/man$(section)/%,$(wildcard man/*.$(section))))
PRODUCTS += share/doc/heaptrace/demo.c
PRODUCTS += share/bash-completion/completions/heaptrace $(ZSH_FUNCTIONS)/_heaptrace
PRODUCTS := $(filter-out $(LEAVE_OUT),$(PRODUCTS))

host = $(patsubst %.c,$(BUILD)/obj/host/%.o,$(1))
guest = $(patsubst %,$(BUILD)/obj/guest/%.o,$(basename $(1)))

# $(call step,VERB[,FILE]) starts a command that is shown as one short line; $(Q) one that is not shown.
SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
Q := $(if $(filter 1,$(V)),,@)
step = $(if $(Q),@$(if $(SILENT),,printf '  %-6s %s\n' '$(1)' '$(or $(2),$@)';))

.PHONY: all demo test test-systems aarch64 bench fuzz clean install uninstall dist deb portable deps missing-packages zydis-changed
.PHONY: lint lint-format lint-includes lint-tidy lint-shell lint-python lint-script lint-man
.SECONDARY:
.SECONDEXPANSION:
.DELETE_ON_ERROR:

all: $$(addprefix $(BUILD)/,$$(PRODUCTS))

# Building

$(BUILD)/obj/host/%.o: %.c
	@mkdir -p $(@D)
	$(call step,CC,$<) $(CC) $(BASE_FLAGS) $(CPPFLAGS) $(HOST_CFLAGS) -MMD -MP -c $< -o $@

# Changing ZYDIS compiles the other decoder afresh, so that all that has one is linked again.
ZYDIS_STAMP := $(BUILD)/obj/zydis
$(call host,$(filter %decoder.c,$(HOST_SOURCES))) $(call guest,$(filter %decoder.c,$(GUEST_SOURCES))): $(ZYDIS_STAMP)

$(ZYDIS_STAMP): $(if $(filter $(ZYDIS),$(file <$(ZYDIS_STAMP))),,zydis-changed)
	@mkdir -p $(@D) && echo $(ZYDIS) >$@
	$(if $(ZYDIS_IS_MISSING),@echo 'Zydis 4 is not available: building with ZYDIS=no; reads and writes will not be checked.' >&2)

# The assembler embeds these, so the compiler does not know of them.
$(call host,lib/host/report/html/html.c): $(wildcard lib/host/report/html/page/*)

$(BUILD)/obj/host.a: $(call host,$(HOST_SOURCES))
	$(Q)$(RM) $@
	$(call step,AR) $(AR) rcsT $@ $^

$(BUILD)/bin/heaptrace: $(call host,$(COMMAND_SOURCES)) $(BUILD)/obj/host.a
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(HOST_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# Never sanitized: the replay worker must meet the real malloc, and libraries link into any program.
plain = $(patsubst %.c,$(BUILD)/obj/plain/%.o,$(wildcard $(1)))

$(BUILD)/obj/plain/%.o: %.c
	@mkdir -p $(@D)
	$(call step,CC,$<) $(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(PLAIN_FLAGS) -ffunction-sections -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

$(BUILD)/obj/plain.a: $(call plain,$(SHARED_SOURCES) lib/host/util/*.c lib/host/trace/*.c)
	$(Q)$(RM) $@
	$(call step,AR) $(AR) rcsT $@ $^

# The compiler must not drop or merge the calls that are being replayed.
$(call plain,lib/host/replay/worker/*.c): PLAIN_FLAGS := $(addprefix -fno-builtin-,malloc calloc realloc free)

$(BUILD)/libexec/heaptrace/heaptrace-replay: $(call plain,lib/host/replay/worker/*.c) $(BUILD)/obj/plain.a
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -pie -Wl,-z,now $^ -pthread -ldl -o $@

# One object with only what the public names reach, and in which only they are global.
$(BUILD)/obj/heaptrace-trace.o: $(call plain,lib/host/trace/public/*.c) $(BUILD)/obj/plain.a
	$(call step,LINK) $(CC) -r -nostdlib -Wl,--gc-sections,--gc-keep-exported,-u,heaptrace_reader_open $^ -o $@
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='heaptrace_*' $@
	$(Q)$(OBJCOPY) --strip-unneeded $@

$(BUILD)/lib/lib%.a: $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	$(call step,AR) $(AR) rcs $@ $<

$(BUILD)/lib/libheaptrace-trace.so.0: $(BUILD)/obj/heaptrace-trace.o
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-soname,$(@F) $< -lzstd -lz -o $@

$(BUILD)/lib/lib%.so: $(BUILD)/lib/lib%.so.0
	$(Q)ln -sf $(<F) $@

$(BUILD)/lib/pkgconfig/%.pc: $$(wildcard lib/*/*/*/$$*.pc) Makefile
	@mkdir -p $(@D)
	$(Q)sed 's/@VERSION@/$(VERSION)/' $< >$@

$(BUILD)/obj/guest/%.o: %.c
	@mkdir -p $(@D)
	$(call step,CC,$<) $(CC) $(BASE_FLAGS) $(CPPFLAGS) $(GUEST_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/guest/%.o: %.S
	@mkdir -p $(@D)
	$(call step,AS,$<) $(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

# On x86-64 the gate saves only the general registers, so what it calls must leave the others alone.
GATE_SOURCES := $(addprefix lib/guest/access/,range_check.c signal_handlers.c system_call_buffers.c \
	system_call_table.c system_calls.c translator.c translator_lock.c overwritten_marks.c \
	x86_64/gate.c x86_64/operand_check.c) lib/guest/core/process.c lib/shared/system/raw_signal.c \
	lib/shared/system/fork_wipe.c lib/shared/system/signal_deferral.c
# gcc 10 would refuse the inline atof of <stdlib.h>, even unused.
$(call guest,$(GATE_SOURCES)): GUEST_CFLAGS += $(if $(filter x86_64,$(PROCESSOR)),-mgeneral-regs-only -D__NO_INLINE__)

$(BUILD)/lib/heaptrace/libheaptrace-preload.so: $(call guest,$(GUEST_SOURCES))
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(GUEST_CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,now,-z,initfirst,-z,nodelete $^ -ldl -o $@

# For --attach. The linker takes from the archive what these need, and exports none of it.
ATTACH_HOOKS := lib/guest/hooks/malloc.c lib/guest/hooks/mmap.c

$(BUILD)/obj/attach.a: $(call guest,$(ATTACH_HOOKS) $(filter-out lib/guest/hooks/% lib/guest/api/%,$(GUEST_SOURCES)))
	$(Q)$(RM) $@
	$(call step,AR) $(AR) rcsT $@ $^

$(BUILD)/lib/heaptrace/libheaptrace-attach.so: $(call guest,$(wildcard lib/guest/attach/*.c)) $(BUILD)/obj/attach.a
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(GUEST_CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,now,-z,nodelete,--exclude-libs,ALL $^ -ldl -o $@

# The same runtime to link with, as one object in which only the listed names are global.
LINKED := lib/guest/api/linked
LINKED_OBJECTS := $(call guest,$(GUEST_SOURCES) $(LINKED)/note.c)
LINKED_NAMES := $(LINKED)/public.symbols $(LINKED)/replaceable.symbols
keep_only = $(OBJCOPY) --wildcard $(addprefix --keep-global-symbols=,$(filter %.symbols,$^)) $@

$(BUILD)/obj/heaptrace-shared.o: $(LINKED_OBJECTS) $(LINKED_NAMES)
	$(call step,LINK) $(CC) -r -nostdlib $(filter %.o,$^) -o $@
	$(Q)$(keep_only)

$(BUILD)/lib/libheaptrace.so.0: $(BUILD)/obj/heaptrace-shared.o
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(GUEST_CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,now,-z,nodelete,-soname,$(@F) $< -ldl -o $@

$(BUILD)/obj/heaptrace.o: $(LINKED_OBJECTS) $(call guest,$(LINKED)/image.c $(LINKED)/archive.c) \
		$(LINKED_NAMES) $(LINKED)/archive.symbols
	$(call step,LINK) $(CC) -r -nostdlib -Wl,--wrap=glibc_find_object $(filter %.o,$^) -o $@
	$(Q)$(keep_only)
	$(Q)$(OBJCOPY) --wildcard $(addprefix --weaken-symbols=$(LINKED)/,replaceable.symbols archive.symbols) $@

$(BUILD)/include/%: include/%
	$(Q)install -D -m 644 $< $@

$(BUILD)/share/man/%: man/$$(@F)
	$(Q)install -D -m 644 $< $@

$(BUILD)/share/doc/heaptrace/%: traces/%
	$(Q)install -D -m 644 $< $@

$(BUILD)/share/bash-completion/completions/heaptrace: cmd/completion/heaptrace.bash
	$(Q)install -D -m 644 $< $@

$(BUILD)/$(ZSH_FUNCTIONS)/_heaptrace: cmd/completion/heaptrace.zsh
	$(Q)install -D -m 644 $< $@

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# Trying and testing

# The demo has bugs, so 1 is the right status for its report and its replay.
demo: all
	@mkdir -p $(BUILD)/demo
	$(call step,CC,traces/demo.c) $(CC) -g -w traces/demo.c -o $(BUILD)/demo/demo
	$(BUILD)/bin/heaptrace record -o $(BUILD)/demo/trace.bin $(BUILD)/demo/demo
	$(BUILD)/bin/heaptrace report $(BUILD)/demo/trace.bin; test $$? = 1
	$(BUILD)/bin/heaptrace replay $(BUILD)/demo/trace.bin --mode=debug; test $$? = 1

$(BUILD)/tests/%_test: $(call host,tests/%_test.c $(SUPPORT_SOURCES)) $(BUILD)/obj/host.a
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(HOST_CFLAGS) $(LDFLAGS) $(filter-out %/host.a,$^) $(BUILD)/obj/host.a \
		$(LIBS) -lcmocka -o $@

# From an archive, the linker takes only the modules that the test does not stand in for.
$(BUILD)/tests/unit/scan_test $(BUILD)/tests/unit/retention_test: $(BUILD)/obj/scan.a

$(BUILD)/obj/scan.a: $(call host,$(call sources_under,lib/guest/scan))
	$(Q)$(RM) $@
	$(call step,AR) $(AR) rcsT $@ $^

test_names = $(patsubst %_test,%,$(notdir $(1)))
test_named = $(filter %/$(1)_test,$(TESTS))
tests_in_folder = $(foreach test,$(TESTS),$(if $(findstring /$(1)/,$(test:$(BUILD)/%=%)),$(test)))

# ONLY='PATTERN' picks among a file's situations by name.
$(addprefix run-,$(call test_names,$(TESTS))): run-%: $$(call test_named,$$*) all
	$(call step,TEST,$*) SOURCE_DIR='$(CURDIR)' BUILD_DIR='$(abspath $(BUILD))' $< $(if $(ONLY),'$(ONLY)')

run-unit run-commands run-runtime run-situations run-access: run-%: \
	$$(addprefix run-,$$(call test_names,$$(call tests_in_folder,$$*)))

# SKIP='NAME...' leaves those files out.
test: $(addprefix run-,$(filter-out $(SKIP),$(call test_names,$(TESTS))))

SYSTEMS ?= $(patsubst tests/systems/%_test.sh,%,$(wildcard tests/systems/*_test.sh))
TREES ?= $(BUILD)/systems
# The Debian mirror that apt uses here. Elsewhere it is empty, and each tool takes its default.
MIRROR ?= $(shell apt-get indextargets --format '$$(REPO_URI)' 'Label: Debian' 2>/dev/null | head -n 1)

AARCH64_TREE := $(abspath $(TREES))/aarch64-libraries
AARCH64_GOALS ?= all

aarch64:
	MIRROR='$(MIRROR)' tests/systems/aarch64/tree.sh $(AARCH64_TREE) bookworm
	$(MAKE) BUILD=$(BUILD)/aarch64 CC='tests/systems/aarch64/cross_cc.sh $(AARCH64_TREE) gcc' $(AARCH64_GOALS)

test-systems: all
	@for system in $(SYSTEMS); do \
		SOURCE_DIR='$(CURDIR)' BUILD_DIR='$(abspath $(BUILD))' TREES='$(abspath $(TREES))' MIRROR='$(MIRROR)' \
			tests/systems/$${system}_test.sh || failed="$$failed $$system"; \
	done; \
	test -z "$$failed" || { echo "These systems failed:$$failed" >&2; exit 1; }

FUZZ ?= trace mtrace heaptrack android rep jsonl packed cfi $(if $(WITH_ZYDIS),copier)
FUZZ_SOURCES := $(filter-out $(if $(WITH_ZYDIS),,%/copier_fuzz.c),$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 30

$(BUILD)/tests/%_fuzz: $(call host,tests/fuzz/%_fuzz.c tests/fuzz/exercise.c) $(BUILD)/obj/host.a
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(HOST_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/tests/cfi_fuzz: $(call host,lib/guest/unwind/cfi.c)
$(BUILD)/tests/copier_fuzz: $(BUILD)/obj/access.a

$(BUILD)/obj/access.a: $(call host,$(filter lib/guest/access/%.c,$(GUEST_SOURCES)))
	$(Q)$(RM) $@
	$(call step,AR) $(AR) rcsT $@ $^

fuzz: $(BUILD)/bin/heaptrace
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang SANITIZE=1 CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' \
		$(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/tests/%,$(FUZZ_SOURCES))
	tests/fuzz/run.sh $(BUILD) $(if $(FUZZ_RUNS),--runs=$(FUZZ_RUNS),--seconds=$(FUZZ_SECONDS)) $(FUZZ)

$(BUILD)/bench/%: $(call host,tests/bench/%.c) $(BUILD)/obj/host.a
	@mkdir -p $(@D)
	$(call step,LINK) $(CC) $(HOST_CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

bench: all $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
	python3 -B -m tests.bench --build $(BUILD) $(BENCH)

# Linting. `make tidy/FILE` runs clang-tidy on one file.

SOURCE_TREE := $(wildcard .ci cmd include lib man packaging tests traces)
sources = $(sort $(shell find $(SOURCE_TREE) -type f -name '$(1)'))
C_SOURCES = $(call sources,*.c) $(call sources,*.cpp)

lint: lint-format lint-includes lint-tidy lint-shell lint-python lint-script lint-man

lint-format:
	@clang-format --dry-run --Werror $(C_SOURCES) $(call sources,*.h)

lint-includes:
	python3 -B -m tests.lint.includes

lint-tidy: $(addprefix tidy/,$(C_SOURCES))

# By itself, clang finds another processor's C library only where gcc is installed for it too.
target_flags = $(foreach processor,$(filter $(PROCESSORS),$(subst /, ,$(1))), \
	--target=$(processor)-linux-gnu -isystem /usr/$(processor)-linux-gnu/include)

tidy/%.c:
	@clang-tidy --quiet $*.c -- $(call target_flags,$*) $(BASE_FLAGS) -w -fno-caret-diagnostics

tidy/%.cpp:
	@clang-tidy --quiet $*.cpp -- -std=c++17 -fsized-deallocation -Iinclude -w -fno-caret-diagnostics

lint-shell:
	shellcheck --external-sources .ci/run $(call sources,*.sh) $(call sources,*.bash)

lint-python:
	flake8 --max-line-length=100 $(call sources,*.py)
	mypy --strict --cache-dir=$(BUILD)/mypy tests/bench tests/browser tests/lint

# Only Debian's own Node.js looks for modules where Debian puts them.
lint-script:
	NODE_PATH=/usr/share/nodejs eslint --format=unix --max-warnings=0 lib/host/report/html/page
	tsc --project lib/host/report/html/page

lint-man:
	mandoc -Tlint $(wildcard man/*.[1-8]) </dev/null

# Installing and packaging

# Passed in the environment, so that no character in it needs quoting. Not every shell expands
# the tilde in PREFIX=~/.local.
install uninstall: export ROOT = $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(subst ~/,$(HOME)/,$(PREFIX)),$(PREFIX))

install: all
	@for file in $(PRODUCTS); do \
		case $$file in bin/* | libexec/*) mode=755 ;; *) mode=644 ;; esac; \
		install -v -D -m $$mode $(BUILD)/$$file "$$ROOT/$$file" || exit; \
		test ! -L $(BUILD)/$$file || ln -sf "$$(readlink $(BUILD)/$$file)" "$$ROOT/$$file" || exit; \
	done

uninstall:
	@for file in $(PRODUCTS); do rm -fv "$$ROOT/$$file" || exit; done
	@for folder in $(sort $(filter %/heaptrace/,$(dir $(PRODUCTS)))); do \
		test ! -d "$$ROOT/$$folder" || rmdir --ignore-fail-on-non-empty "$$ROOT/$$folder" || exit; \
	done

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/heaptrace-$(VERSION).tar.gz --sort=name --owner=0 --group=0 --numeric-owner \
		--exclude=__pycache__ --transform='s,^,heaptrace-$(VERSION)/,S' \
		Makefile $(wildcard README.md CHANGELOG.md .clang-format .clang-tidy .gitignore) $(SOURCE_TREE)

ARCH := $(PROCESSOR)

portable:
	+@MAKE='$(MAKE)' MIRROR='$(MIRROR)' packaging/portable.sh $(ARCH) \
		$(BUILD)/heaptrace-$(VERSION)-linux-$(ARCH).tar.gz $(BUILD)/portable/$(ARCH)

# Newer dpkg wants an address. A name alone gets one that leads nowhere.
MAINTAINER ?= The heaptrace project
DEB_MAINTAINER = $(MAINTAINER)$(if $(findstring <,$(MAINTAINER)),, <nobody@localhost.invalid>)
DEB_ROOT := $(BUILD)/deb/debian/heaptrace

deb: all
	$(RM) -r $(BUILD)/deb
	$(MAKE) install DESTDIR=$(DEB_ROOT) PREFIX=/usr
	find $(DEB_ROOT) -path '*/share/man/*' -type f -exec gzip -9n {} +
	install -d -m 755 $(DEB_ROOT)/DEBIAN
	printf '%s\n' 'Source: heaptrace' 'Section: devel' 'Priority: optional' \
		'Maintainer: $(DEB_MAINTAINER)' '' 'Package: heaptrace' 'Architecture: any' \
		'Depends: $${shlibs:Depends}' 'Description: heap checker for unmodified Linux programs' \
		' Records every allocation of a program, reports its leaks and heap errors,' \
		' and replays the recording against an allocator.' >$(BUILD)/deb/debian/control
	printf 'heaptrace ($(VERSION)) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
		'$(DEB_MAINTAINER)' "$$(date -R)" >$(BUILD)/deb/debian/changelog
	cd $(BUILD)/deb && dpkg-shlibdeps debian/heaptrace/usr/bin/heaptrace && dpkg-gencontrol -Pdebian/heaptrace
	dpkg-deb --root-owner-group --build $(DEB_ROOT) $(BUILD)

# Debian packages, by the goal that needs them

# For tools that are often installed by other means: $(call unless_on_path,COMMAND,PACKAGE).
unless_on_path = $(if $(shell command -v $(1)),,$(2))

PACKAGES_all = gcc libc6-dev libdw-dev libelf-dev libiberty-dev libjson-c-dev liblzma-dev libzstd-dev zlib1g-dev
PACKAGES_all += $(if $(WITH_ZYDIS),$(if $(shell $(HAS_ZYDIS) && echo found),,libzydis-dev))
PACKAGES_deb = dpkg-dev
PACKAGES_portable = mmdebstrap debian-archive-keyring $(if $(filter $(PROCESSOR),$(ARCH)),,gcc-$(subst _,-,$(ARCH))-linux-gnu)
PACKAGES_test = $(PACKAGES_deb) clang dwz g++ libcmocka-dev $(call unless_on_path,rustc,rustc)
PACKAGES_test += libc++-dev libc++abi-dev libclang-rt-dev
PACKAGES_test += gdb $(PACKAGES_allocators) heaptrack jq libc-devtools libxml2-utils pkg-config zip zstd
PACKAGES_test += $(PACKAGES_frameworks) cmake meson valgrind
PACKAGES_test += bash-completion debuginfod llvm xz-utils musl-tools zsh
PACKAGES_test += $(call unless_on_path,chromium,chromium) python3
PACKAGES_test += $(call unless_on_path,go,golang-go) redis-tools
PACKAGES_test-systems = $(PACKAGES_portable) debootstrap rsync runsc
PACKAGES_test-systems += $(PACKAGES_aarch64) $(call unless_on_path,aarch64-linux-gnu-g++,g++-aarch64-linux-gnu)
PACKAGES_test-systems += cpio qemu-system-arm xz-utils
PACKAGES_aarch64 = $(call unless_on_path,aarch64-linux-gnu-gcc,gcc-aarch64-linux-gnu) debian-archive-keyring mmdebstrap
PACKAGES_lint = clang-format clang-tidy flake8 g++ libcmocka-dev mandoc mypy shellcheck
PACKAGES_lint += libc6-dev-$(if $(filter x86_64,$(PROCESSOR)),arm64,amd64)-cross
PACKAGES_lint += eslint node-typescript python3 $(PACKAGES_bench_sources) $(PACKAGES_frameworks)
PACKAGES_bench = clang g++ git heaptrack jq lua5.4 perl python3 sqlite3 valgrind
PACKAGES_bench += $(PACKAGES_allocators) libc-devtools zstd
PACKAGES_bench += bzip2 redis-tools xz-utils $(PACKAGES_bench_sources)
PACKAGES_bench_sources = duktape-dev libstb-dev libxxhash-dev nlohmann-json3-dev
PACKAGES_fuzz = clang libclang-rt-dev zip zstd
PACKAGES_frameworks = catch2 check doctest-dev libglib2.0-dev libgtest-dev
# mimalloc's library has another package name in each release, and tcmalloc's is only an alias in some.
PACKAGES_allocators = libjemalloc2 libmimalloc-dev
PACKAGES_allocators += $(if $(wildcard /usr/lib/*/libtcmalloc_minimal.so.4),,libtcmalloc-minimal4)
GOAL_KINDS = $(patsubst run-%,test,$(patsubst lint-%,lint,$(patsubst tidy/%,lint,$(MAKECMDGOALS))))
PACKAGES = $(sort $(foreach goal,all $(GOAL_KINDS),$(PACKAGES_$(goal))))

# make brings its Makefile up to date before it starts on any goal, even with -j, and even with -n.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
ifeq ($(findstring n,$(firstword -$(MAKEFLAGS))),)
Makefile: missing-packages
endif
endif

deps:
	@:

# A new container's apt knows of Zydis only after an update. Touching this file makes make start again.
missing-packages:
	@if ! command -v apt-get >/dev/null; then \
		echo "There is no apt here. Install what Debian calls: $(PACKAGES)" >&2; exit 0; \
	fi; \
	missing=$$(for package in $(PACKAGES); do \
		dpkg-query -W -f '$${db:Status-Status}\n' $$package 2>/dev/null | grep -qx installed || \
			printf ' %s' $$package; \
	done); \
	test -n "$$missing$(if $(wildcard /var/lib/apt/lists/*Packages*),,$(ZYDIS_IS_MISSING))" || exit 0; \
	echo "Installing:$$missing"; \
	apt="env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300"; \
	test "$$(id -u)" = 0 || apt="sudo $$apt"; \
	$$apt update; \
	zydis=$$(test -n '$(ZYDIS_IS_MISSING)' && $(APT_HAS_ZYDIS) && echo libzydis-dev); \
	$$apt install -y --no-install-recommends $$missing $$zydis || exit; \
	test -z "$$zydis" || touch Makefile
