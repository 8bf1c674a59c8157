# fish 4 marks its own prompts (OSC 133). `troupe run` sets __troupe_run, so that the end of a
# command that was interrupted is marked too.

function __troupe_done --on-event fish_postexec
    set -l code $status
    if set -q __troupe_run
        printf '\033]133;D;%s;troupe=%s\007' $code $__troupe_run
        set -e __troupe_run
    end
end

# `troupe run` presses this key, Ctrl-Alt-Shift-F12, first. It drops the draft, and closes a search.
for __troupe_mode in default insert
    bind --mode $__troupe_mode \e\[24\;8~ cancel 'commandline ""'
end
for __troupe_mode in visual replace replace_one operator
    bind --mode $__troupe_mode --sets-mode insert \e\[24\;8~ cancel end-selection 'commandline ""'
end
