# shellcheck shell=bash
# Completes emberctl and emberd. Each tells from its own tables what may come next.

# Sets REPLY to a word as the program would receive it, but with nothing expanded.
_ember_unquote() {
	local rest=$1 quote='' letter
	REPLY=
	while [[ $rest ]]; do
		letter=${rest:0:1} rest=${rest:1}
		if [[ $letter == "$quote" ]]; then
			quote=
		elif [[ ! $quote && $letter == [\'\"] ]]; then
			quote=$letter
		elif [[ $letter == \\ && (! $quote || $quote$rest == \"[\\\"\$\`]*) ]]; then
			REPLY+=${rest:0:1} rest=${rest:1}
		else
			REPLY+=$letter
		fi
	done
	open_quote=$quote
}

# Readline inserts a reply as it is, and processes choose their own names.
_ember_reply() {
	local text=$1
	case $open_quote in
	\') [[ $text != *\'* ]] || return ;;
	\") [[ $text != *[\\\"\$\`!]* ]] || return ;;
	*) printf -v text %q "$text" && text=${text//\\,/,} ;;
	esac
	COMPREPLY+=("$text")
	[[ $text != *= ]] || compopt -o nospace
}

_ember() {
	# shellcheck disable=SC2034 # _init_completion sets all four.
	local cur prev words cword
	local REPLY open_quote word line kind stem text typed=() kept
	_init_completion -n =: || return

	for word in "${words[@]:0:cword}" "$cur"; do
		_ember_unquote "$word"
		typed+=("$REPLY")
	done
	# Readline replaces only $2, which starts after the last = or : or the open quote.
	kept=$(_ember_unquote "${cur%"$2"}" && printf %s "$REPLY")

	while IFS= read -r line; do
		IFS=$'\1' read -r kind stem text _ <<<"${line//$'\t'/$'\1'}"
		case $kind in
		word) text=$stem$text && _ember_reply "${text#"$kept"}" ;;
		files) cur=${cur#"$stem"} && _filedir ;;
		folders) cur=${cur#"$stem"} && _filedir -d ;;
		command)
			# COMP_WORDS is also split at = and :, so the program's count does not fit it.
			for ((word = 1; word < COMP_CWORD; word++)); do
				[[ ${COMP_WORDS[word]} == -- ]] && break
			done
			_command_offset $((word + 1))
			;;
		esac
	done < <("${typed[0]/#\~/$HOME}" --complete "${typed[@]:1}" 2>/dev/null)
}

complete -F _ember emberctl emberd
