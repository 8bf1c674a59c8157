# zsh found this file through ZDOTDIR. Put that back, so that the user's own files are read as ever.
if [[ -n ${TROUPE_ZDOTDIR+set} ]]; then
    ZDOTDIR=$TROUPE_ZDOTDIR
    unset TROUPE_ZDOTDIR
else
    unset ZDOTDIR
fi
[[ ! -r ${ZDOTDIR-$HOME}/.zshenv ]] || builtin source "${ZDOTDIR-$HOME}/.zshenv"
