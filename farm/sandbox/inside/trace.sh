# Bash reads this through BASH_ENV. Before each simple command it notes that command and how the previous pipeline
# ended, which shows the failures that a pipe, `|| true` or `2>/dev/null` would hide.
__farm_line=${BASH_EXECUTION_STRING-}

# Claude Code runs `eval 'COMMAND' && pwd -P >| FILE`, and eval forgets the statuses of its last pipeline. So the line
# starts again with one more command in the eval. An unfinished pipe or here-document would swallow that command.
__farm_unfinished="[|&\\][[:space:]]*'( < /dev/null)? && pwd -P |<<"
if [[ $__farm_line == *"&& eval "*"|"*" && pwd -P >| "* && $__farm_line != *__farm_end* ]] &&
  [[ ! $__farm_line =~ $__farm_unfinished ]] && ! shopt -q login_shell; then
  exec "$BASH" -c "${__farm_line% && pwd -P *} '"$'\n'"__farm_end && :' && pwd -P ${__farm_line##* && pwd -P }"
fi
__farm_end() { return "$?"; }

unset BASH_ENV
[ -z "${FARM_PROXY-}" ] || export {http_proxy,https_proxy,HTTP_PROXY,HTTPS_PROXY}="$FARM_PROXY"
__farm_file=$HOME/.farm-trace __farm_room=400 __farm_depth=0
# Gemini CLI wraps each command in a subshell. The trap follows into that one, and no further.
if [[ $__farm_line == *_bgpids_file=* ]]; then
  __farm_depth=1
  set -T
fi

# A record has four fields: the shell, a command, $? and PIPESTATUS. The first one has the whole line instead.
__farm_write() { printf '%s\0%s\0%s\0%s\0' "$$" "$@" >>"$__farm_file" || :; }

# Arguments: the command, $?, each of PIPESTATUS, and $_. Coming last, $_ keeps its value.
__farm_note() {
  ((BASH_SUBSHELL == __farm_depth)) || return 0
  ((__farm_depth == 0)) || set +T
  local IFS=' '
  if ((__farm_room-- > 0)); then
    __farm_write "${1:0:1000}" "$2" "${*:3:$#-3}"
  else
    trap - DEBUG # A long loop goes on at full speed.
  fi
}
declare -ft __farm_note # Without -t, bash would put the trap back when the function returns.
__farm_exit() { __farm_note __farm_exit "$?" "$?" ""; }

__farm_write "${__farm_line:0:50000}" "" "" 2>/dev/null
trap '{ __farm_exit; } 2>/dev/null' EXIT
trap '{ __farm_note "$BASH_COMMAND" "$?" "${PIPESTATUS[@]}" "$_"; } 2>/dev/null' DEBUG
