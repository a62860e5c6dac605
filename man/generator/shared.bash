# Completion of PROGRAM_NAME for bash. scripts/generate-manual makes it from man/generator/shared.bash.

# Sets subcommands, options (SPELLING:KIND, with no kind for a flag) and positions.
_PROGRAM_describe() {
@TABLES@
}

# Column $1 of `schema $2...`.
_PROGRAM_names() {
    "${words[0]}" schema --format csv "${@:2}" 2>/dev/null | tail -n +2 | cut -d, -f"$1" | uniq
}

# Unlike compgen -W, this expands nothing. Only the last of a list with commas is completed.
_PROGRAM_offer() {
    local choice head=${current%"${current##*,}"}
    while read -r choice; do
        [[ $choice && $head$choice == "$current"* ]] && COMPREPLY+=("$head$choice")
    done
}

_PROGRAM_value() {
    case $1 in
    =*) _PROGRAM_offer < <(tr , '\n' <<<"${1#=}") ;;
    subcommand) _PROGRAM_offer < <(tr ' ' '\n' <<<"$subcommands") ;;
    file) compopt -o default ;;
    folder) compopt -o dirnames ;;
    command)
        compopt -o default
        ((${#arguments[@]})) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
        ;;
    rule) _PROGRAM_offer < <(_PROGRAM_names 1 --rules) ;;
    type) _PROGRAM_offer < <(_PROGRAM_names 1) ;;
    figure) _PROGRAM_offer < <(_PROGRAM_names 1 --metrics && _PROGRAM_names 1) ;;
    key) _PROGRAM_offer < <(_PROGRAM_names 1,2 | grep "^${arguments[1]}," | cut -d, -f2) ;;
    esac
}

# Sets kind to that of the option's value.
_PROGRAM_kind() {
    kind=
    [[ " $options " =~ " $1:"([^ ]*) ]] && kind=${BASH_REMATCH[1]}
}

_PROGRAM() {
    local subcommands options positions kind='' word current command='' ended='' i last
    local words=() arguments=() rest=${COMP_LINE:0:COMP_POINT}
    COMPREPLY=()
    # bash splits --name=value and s3://bucket into several words.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        ((i < COMP_CWORD)) || word=${rest#"${rest%%[![:space:]]*}"}
        if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then
            words+=("$word")
        else
            words[-1]+=$word
        fi
        rest=${rest#*"$word"}
    done
    current=${words[-1]}
    _PROGRAM_describe ''
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ $kind ]]; then
            kind=
        elif [[ ! $ended && $word == -- ]]; then
            ended=yes
        elif [[ ! $ended && $word == -?* ]]; then
            _PROGRAM_kind "$word"
        elif [[ ! $command && " $subcommands " == *" $word "* ]]; then
            command=$word
            _PROGRAM_describe "$word"
            [[ ${positions[0]} != subcommand ]] || arguments+=("$word")
        else
            arguments+=("$word")
            [[ ${positions[0]} != command ]] || ended=yes
        fi
    done
    if [[ ! $kind && ! $ended && $current == --*=* ]]; then
        _PROGRAM_kind "${current%%=*}"
        current=${current#*=}
    elif [[ ! $kind && ! $ended && $current == -* ]]; then
        _PROGRAM_offer < <(tr ' ' '\n' <<<"$options" | cut -d: -f1 | grep -e ^--)
    elif [[ ! $kind ]]; then
        last=$((${#positions[@]} - 1))
        kind=${positions[${#arguments[@]} < last ? ${#arguments[@]} : last]}
    fi
    _PROGRAM_value "$kind"
}

complete -F _PROGRAM PROGRAM_NAME
