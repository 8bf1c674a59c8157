# shellcheck shell=sh
# A plain shell has no hooks, but it expands its prompt. `troupe run` sets __troupe_run, so that the
# end of a command that was interrupted is marked too.

case ${PS1-} in
*__troupe_run*) ;;
*)
    # shellcheck disable=SC2016 # expanded at each prompt
    PS1=$(printf '\033]133;D;$?;troupe=${__troupe_run-}\007')${PS1-}
    # A bash that is called sh must be told that the mark takes no room.
    [ -z "${BASH_VERSION-}" ] || PS1="\\[${PS1%%"$(printf '\007')"*}\\a\\]${PS1#*"$(printf '\007')"}"
    ;;
esac
