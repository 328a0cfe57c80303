#compdef heaptrace
# Zsh completion for heaptrace. The command itself says what may follow.

local -a answer plain valued
local kind offset line

answer=("${(@f)$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
kind=${answer[1]% *}
offset=${answer[1]#* }
[[ -n $kind ]] || return 1
[[ $kind == program ]] || compset -p $offset

case $kind in
words)
	for line in ${answer[2,-1]}; do
		line=${${line%$'\t'}/$'\t'/:}
		if [[ ${line%%:*} == *= ]]; then
			valued+=($line)
		else
			plain+=($line)
		fi
	done
	_describe 'heaptrace argument' plain -- valued -S ''
	;;
files) _files ;;
folders) _files -/ ;;
pids) _pids ;;
program)
	shift $((offset + 2)) words
	((CURRENT -= offset + 2))
	_normal
	;;
esac
