# Marks prompts and commands (OSC 133). `troupe run` sets __troupe_run, so that the end of a command
# that was interrupted is marked too.

__troupe_prompt() {
    builtin printf '\033]133;D;%s;troupe=%s\007\033]133;A\007' "$?" "${__troupe_run-}" >/dev/tty
    typeset -g __troupe_run=
}

__troupe_output() {
    builtin printf '\033]133;C\007' >/dev/tty
}

# The line that `troupe run` types is of no use later, and would push the user's own out.
__troupe_history() {
    [[ $1 != ' . '*/blocks/b*/run/* ]]
}

typeset -ga precmd_functions preexec_functions zshaddhistory_functions
zshaddhistory_functions=(${zshaddhistory_functions:#__troupe_history} __troupe_history)
precmd_functions=(${precmd_functions:#__troupe_prompt} __troupe_prompt)
preexec_functions=(${preexec_functions:#__troupe_output} __troupe_output)
