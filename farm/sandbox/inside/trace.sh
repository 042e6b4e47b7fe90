# Bash reads this through BASH_ENV. Before each simple command it notes that command and how the previous pipeline
# ended, which shows the failures that a pipe, `|| true` or `2>/dev/null` would hide.
unset BASH_ENV
[ -z "${FARM_PROXY-}" ] || export {http_proxy,https_proxy,HTTP_PROXY,HTTPS_PROXY}="$FARM_PROXY"
__farm_file=$HOME/.farm-trace __farm_room=400
# Gemini CLI wraps each command in a subshell. The trap follows into that one, and no further.
[[ ${BASH_EXECUTION_STRING-} != *_bgpids_file=* ]] || set -T

# Arguments: the command, $?, each of PIPESTATUS, and $_. Coming last, $_ keeps its value.
__farm_note() {
  ((BASH_SUBSHELL == 0)) || set +T
  local IFS=' '
  if ((__farm_room-- > 0)); then
    printf '%s\0%s\0%s\0%s\0' "${BASHPID:-$$}" "${1:0:1000}" "$2" "${*:3:$#-3}" >>"$__farm_file" || :
  else
    trap - DEBUG # A long loop goes on at full speed.
  fi
}
declare -ft __farm_note # Without -t, bash would put the trap back when the function returns.

__farm_exit() { __farm_note __farm_exit "$?" "$?" ""; }

trap '{ __farm_exit; } 2>/dev/null' EXIT
trap '{ __farm_note "$BASH_COMMAND" "$?" "${PIPESTATUS[@]}" "$_"; } 2>/dev/null' DEBUG
