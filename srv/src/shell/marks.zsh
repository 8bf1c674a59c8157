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
    builtin emulate -L zsh
    [[ $1 != ' if :; then . '*/blocks/b*/run/* ]]
}

# `troupe run` presses this key first. It drops the draft, with any lines of it that were entered.
__troupe_drop() {
    BUFFER=
    [[ -z $PREBUFFER ]] || zle .send-break
}

zle -N __troupe_drop
bindkey -M emacs '^X^^' __troupe_drop
bindkey -M viins '^X^^' __troupe_drop
bindkey -M vicmd '^X^^' __troupe_drop
# As the motion of `d` or `y` it would crash zsh. There it cancels, and so it is pressed twice.
bindkey -M viopp '^X^^' vi-cmd-mode

typeset -ga precmd_functions preexec_functions zshaddhistory_functions
zshaddhistory_functions=(${zshaddhistory_functions:#__troupe_history} __troupe_history)
precmd_functions=(${precmd_functions:#__troupe_prompt} __troupe_prompt)
preexec_functions=(${preexec_functions:#__troupe_output} __troupe_output)
