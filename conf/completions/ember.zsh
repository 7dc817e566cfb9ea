#compdef emberctl emberd
# Each program tells from its own tables what may come next.

local line typed=$PREFIX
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

# A word's stem goes in by -p, since compset would drop the backslash before a "!".
case $fields[1] in
word) _describe -t values value whole -p "$fields[2]" -- open -p "$fields[2]" -S '' ;;
files | folders)
	compset -P "${(b)fields[2]}" || compset -P "${(b)${(q)fields[2]}}"
	if [[ $fields[1] == files ]]; then _files; else _files -/; fi
	;;
command)
	shift $fields[3] words
	((CURRENT -= fields[3]))
	_normal
	;;
*) return 1 ;;
esac
