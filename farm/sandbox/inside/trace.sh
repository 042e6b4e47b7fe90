# Bash reads this through BASH_ENV. Before each simple command it notes that command and how the previous pipeline
# ended, which shows the failures that a pipe, `|| true` or `2>/dev/null` would hide.
unset BASH_ENV
[ -z "${FARM_PROXY-}" ] || export {http_proxy,https_proxy,HTTP_PROXY,HTTPS_PROXY}="$FARM_PROXY"
__farm_file=$HOME/.farm-trace __farm_count=0
# Gemini CLI wraps each command in a subshell. The trap follows into that one, and no further.
[[ ${BASH_EXECUTION_STRING-} != *_bgpids_file=* ]] || set -T
__farm_note() {
  ((BASH_SUBSHELL == 0)) || set +T
  if ((++__farm_count <= 400)); then printf '%s\0%s\0%s\0' "${BASHPID:-$$}" "$1" "${2:0:1000}" >>"$__farm_file" || :; fi
}
trap : EXIT
trap '{ __farm_note "${PIPESTATUS[*]}" "$BASH_COMMAND" "$_"; } 2>/dev/null' DEBUG
