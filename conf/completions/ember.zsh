#compdef emberctl emberd
# Each program tells from its own tables what may come next.

local line expl typed=$PREFIX
local -a fields whole open

# Inside an open quote, zsh has already taken the quote off.
[[ -n $compstate[quote] ]] || typed=${(Q)typed}

for line in ${(f)"$(${${(Q)words[1]}/#\~/$HOME} --complete "${(@Q)words[2,CURRENT-1]}" "$typed" 2>/dev/null)"}; do
	fields=("${(@ps:\t:)line}")
	line=${${fields[3]//\\/\\\\}//:/\\:}${fields[4]:+:${fields[4]//\\/\\\\}}
	if [[ $fields[3] == *= ]]; then
		open+=("$line")
	else
		whole+=("$line")
	fi
done

[[ -z $fields[2] ]] || compset -P "${(b)fields[2]}" || compset -P "${(b)${(q)fields[2]}}" ||
	compset -P "${(b)fields[2]//\!/\\!}"
case $fields[1] in
word) _describe -t values value whole -- open -S '' ;;
files) _files ;;
folders) _files -/ ;;
command)
	shift $fields[3] words
	((CURRENT -= fields[3]))
	_normal
	;;
*) return 1 ;;
esac
