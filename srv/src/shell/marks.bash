# Marks prompts and commands (OSC 133). `troupe run` sets __troupe_run, so that the end of a command
# that was interrupted is marked too.

__troupe_done() {
    local code=$?
    printf '\033]133;D;%s;troupe=%s\007' "$code" "${__troupe_run-}" >/dev/tty
    __troupe_run=
    return "$code"
}

__troupe_prompt() {
    local code=$?
    # Before bash 4.4 there is no PS0 to mark where a prompt ends.
    if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)); then
        printf '\033]133;A;redraw=last\007' >/dev/tty
        [[ ${PS0-} == *'133;C'* ]] || PS0=${PS0-}'\e]133;C\a'
    fi
    return "$code"
}

if [[ ${PROMPT_COMMAND-} != *__troupe_done* ]]; then
    # The braces hide them from `set -x`.
    PROMPT_COMMAND=$'{ __troupe_done; } 2>/dev/null\n'${PROMPT_COMMAND-}$'\n{ __troupe_prompt; } 2>/dev/null'
    # The line that `troupe run` types is of no use later, and would push the user's own out.
    HISTIGNORE=${HISTIGNORE:+$HISTIGNORE:}' { . */blocks/b*/run/*'
    # Another bash would not have these functions.
    export -n PROMPT_COMMAND
fi
