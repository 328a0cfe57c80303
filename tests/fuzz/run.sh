#!/bin/sh
# run.sh BUILD --seconds=N|--runs=N TARGET...: fuzzes each target in turn. Findings stay in
# BUILD/fuzz. A timed run adds to the corpus of earlier ones; a counted run starts afresh.
set -eu
build=$1 limit=$2
shift 2
seeds=$(dirname "$0")/seeds
work=$build/fuzz

case $limit in
--runs=*)
	# Rereading the corpus goes by the clock.
	options="-runs=${limit#*=} -seed=1 -reload=0" corpora=$work/fresh-corpus
	rm -rf "$corpora"
	;;
*) options=-max_total_time=${limit#*=} corpora=$work/corpus ;;
esac

# fuzz PROGRAM CORPUS [SEEDS]
fuzz() {
	program=$work/tests/$1_fuzz
	shift
	# A zstd file may ask for a window of 2 GiB, which is reserved and not touched.
	# shellcheck disable=SC2086 # $options is several words
	"$program" $options -malloc_limit_mb=2100 -max_len=16384 -timeout=20 -verbosity=0 \
		-print_funcs=0 -print_final_stats=1 -artifact_prefix="$work/$target-" "$@"
}

for target; do
	echo "Fuzzing $target ($limit)"
	corpus=$corpora/$target
	mkdir -p "$corpus"
	case $target in
	trace)
		for log in "$seeds"/*/*; do
			rm -f "$corpus/${log##*/}"
			"$build/bin/heaptrace" import "$log" -o "$corpus/${log##*/}" 2>/dev/null
		done
		rm -f "$corpus"/recorded*
		clang -w "$seeds/../../programs/loses_tree_and_ring.c" -o "$work/leaker"
		"$build/bin/heaptrace" record -o "$corpus/recorded" "$work/leaker" >/dev/null
		cp "$seeds"/../../../traces/demo*.bin "$corpus"
		fuzz trace "$corpus"
		;;
	packed)
		for log in "$seeds"/*/*; do
			gzip -c "$log" >"$corpus/${log##*/}.gz"
			zstd -qc "$log" >"$corpus/${log##*/}.zst"
		done
		zip -qj "$corpus/log.zip" "$seeds"/android/*
		fuzz import "$corpus" "$seeds"
		;;
	mtrace | heaptrack | android | rep | jsonl)
		(export IMPORT_FORMAT="$target" && fuzz import "$corpus" "$seeds/$target")
		;;
	cfi)
		clang -O2 -w "$seeds/../../programs/stack_shapes.c" -o "$work/shapes"
		objcopy -O binary -j .eh_frame_hdr -j .eh_frame "$work/shapes" "$corpus/shapes"
		fuzz cfi "$corpus"
		;;
	copier)
		for code in "$seeds"/../code_seeds/*.s; do
			clang -c "$code" -o "$work/code.o"
			objcopy -O binary -j .text "$work/code.o" "$corpus/${code##*/}"
		done
		fuzz copier "$corpus"
		;;
	*)
		fuzz "$target" "$corpus"
		;;
	esac
done
