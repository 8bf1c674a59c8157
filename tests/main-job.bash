# What an installed `troupe` must do, given only PATH and an empty HOME.
# shellcheck disable=SC2016 # The shell in the block expands these.
set -euo pipefail
cd
trap 'troupe server stop' EXIT

troupe new --name shell
[[ $(troupe run shell 'echo $((6 * 7))') == 42 ]]

# The program and its screen outlive the server.
pid_of() { "$@" | awk '$1 == "pid" { print $2 }'; }
shell=$(pid_of troupe show shell)
kill -9 "$(pid_of troupe server status)"
[[ $(troupe run shell 'echo $$') == "$shell" ]]
troupe wait shell --text '^42$' --timeout 100

# A block is a terminal, so one can show the TUI.
troupe new --name outer --unset TROUPE_BLOCK -- env TROUPE_HOME="$HOME/inner" troupe
trap 'TROUPE_HOME=~/inner troupe server stop; troupe server stop' EXIT
troupe wait outer --text '[$#] ' --timeout 100
troupe send outer 'echo in the $((1 + 1))nd' --enter
troupe wait outer --text 'in the 2nd' --timeout 100
troupe keys outer C-b d
troupe wait outer --exit --timeout 100
troupe doctor >/dev/null
