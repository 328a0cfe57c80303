# Usage: zsh press_tab.zsh bash|zsh SETUP TEXT...
# Types each text and a tab into a real interactive shell, and prints the line that results.
zmodload zsh/zpty
export TERM=dumb INPUTRC=/dev/null HISTFILE=/dev/null

if [[ $1 == bash ]]; then
	zpty shell bash --norc -i
	zpty -w shell "$2"'; show() { echo "<""<$READLINE_LINE>"">"; READLINE_LINE=; }; bind -x "\"\\C-t\": show"'
else
	zpty shell zsh -f -i
	zpty -w shell "$2"'; show() { echo "<""<$BUFFER>"">"; BUFFER=; }; zle -N show; bindkey -e "^T" show'
fi
for text in "${@:3}"; do
	zpty -w -n shell "$text"$'\t\C-t'
	zpty -r -m shell output '*<<*>>*' || exit
	print -r -- "${${output##*<<}%%>>*}"
done
zpty -d shell
