# Bash completion for heaptrace. The command itself says what may follow.

# Bash splits words at = and : too. Sets `words` to the whole ones up to the cursor, and `starts`
# to where each begins in COMP_WORDS.
_heaptrace_join_words() {
	local index piece rest=${COMP_LINE:0:COMP_POINT}

	for ((index = 0; index <= COMP_CWORD; index++)); do
		piece=${COMP_WORDS[index]}
		if ((index == 0)) || [[ $rest == [[:space:]]* ]]; then
			words+=('')
			starts+=("$index")
			rest=${rest#"${rest%%[![:space:]]*}"}
		fi
		words[-1]+=${rest:0:${#piece}}
		rest=${rest:${#piece}}
	done
}

# Offers the lines of the input in place of `partial`. Bash replaces only `replaced`, the end of
# the word, which may be longer or shorter than that.
_heaptrace_offer() {
	local line extra=$((${#replaced} - ${#partial}))

	while IFS= read -r line; do
		if ((extra >= 0)); then
			COMPREPLY+=("${replaced:0:extra}$line")
		else
			COMPREPLY+=("${line:${#partial}-${#replaced}}")
		fi
	done
}

_heaptrace_paths() {
	compopt -o filenames 2>/dev/null
	_heaptrace_offer < <(compgen "$@" -- "$partial")
}

_heaptrace() {
	local -a words=() starts=() answer
	local kind offset partial replaced

	COMPREPLY=()
	_heaptrace_join_words
	mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)
	read -r kind offset <<<"${answer[0]-}"
	partial=${words[-1]#[\"\']}
	replaced=${2-$partial}
	[[ $kind == program ]] || partial=${partial:offset}
	case $kind in
	words)
		answer=("${answer[@]:1}")
		_heaptrace_offer < <(compgen -W "${answer[*]%%$'\t'*}" -- "$partial")
		[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
		;;
	files) _heaptrace_paths -f ;;
	folders) _heaptrace_paths -d ;;
	pids) _heaptrace_offer < <(cd /proc && compgen -G "${partial:-[1-9]}*") ;;
	program)
		if declare -F _command_offset >/dev/null; then
			_command_offset "${starts[offset + 2]}"
		elif ((offset + 3 == ${#words[@]})); then
			_heaptrace_paths -c
		else
			_heaptrace_paths -f
		fi
		;;
	esac
	return 0
}

complete -F _heaptrace heaptrace
