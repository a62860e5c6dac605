#compdef PROGRAM_NAME
# Completion for zsh. scripts/generate-manual makes it from man/generator/shared.zsh.

# Sets subcommands, and specs for _arguments.
_PROGRAM_describe() {
@TABLES@
}

# Offers column $2 of `schema $4...`, from the rows that match $3.
_PROGRAM_names() {
    local -a rows expl
    rows=(${(f)"$($program schema --format csv ${@[4,-1]} 2>/dev/null)"})
    rows=(${(M)rows[2,-1]:#${~3}})
    (($2 == 1)) || rows=(${rows#*,})
    _wanted $1s expl $1 compadd -- ${(u)rows%%,*}
}

_PROGRAM_value() {
    local -a expl
    case $1 in
    '='*) compset -P '*,'; _wanted values expl value compadd -- ${(s:,:)1[2,-1]} ;;
    subcommand) _describe command subcommands ;;
    file) _files ;;
    folder) _files -/ ;;
    pid) _pids ;;
    rule) _PROGRAM_names rule 1 '*' --rules ;;
    type) compset -P '*,'; _PROGRAM_names type 1 '*' ;;
    figure) _PROGRAM_names metric 1 '*' --metrics; _PROGRAM_names type 1 '*' ;;
    key) _PROGRAM_names key 2 "${(b)line[2]},*" ;;
    *) return 1 ;;
    esac
}

_PROGRAM_complete() {
    local program=$words[1] i
    local -a subcommands specs first
    _PROGRAM_describe ''
    first=($specs)
    for ((i = 2; i < CURRENT; i++)); do
        if [[ $words[i] == -* ]]; then
            [[ -z ${(M)specs:#(\*|)${words[i]}[=+]\[*} ]] || ((i++))
            continue
        fi
        _PROGRAM_describe $words[i]
        if [[ "$specs" != "$first" ]]; then
            words[i]=()
            ((CURRENT--))
        fi
        break
    done
    _arguments -S $specs
}

_PROGRAM_complete "$@"
