"""What a failure looks like in a command's output. These are programs' messages, which no agent rewords."""

import re
from functools import lru_cache


def _lines(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


CRASH = _lines(
    r"^Traceback \(most recent call last\)",
    r"^(?:[\w.]+\.)?[A-Z]\w*(?:Error|Exception)(?: \[\w+\])?(?::|$)",
    r"^Error: .*\n\s+at ",
    r"^panic: |Segmentation fault|^thread '.*' panicked",
    r"^\S+: line \d+: ",
    r"^\S+\.sh: \d+: ",
)
BAD_DATA = _lines(r"^[\w.]*(?:Value|Decode|Parser?|Scanner|Validation)Error")
MISUSE = _lines(
    r"(?i:unrecognized|unknown|invalid|illegal|unexpected|no such|unsupported) (?i:option|argument|flag|choice|command|"
    r"subcommand|switch|action)",
    r"(?i:the following arguments are required|missing (?:required )?(?:option|argument|operand))",
    r"is not a \w+ command|(?i:syntax error)|compile error|No rule to make target|Missing script",
    r"^(?i:usage): ",
)
_MISSING_TOOL = _lines(
    r"No module named '?([\w-]+)",
    r"Cannot find (?:module|package) '((?:@[\w-]+/)?[\w-]+)",
    r"([\w.+-]+): (?:command )?not found$",
    r"command not found: ([\w.+-]+)",
    r"env: .?([\w.+-]+).?: No such file",
    r"cannot load such file -- ([\w-]+)",
    r"Missing optional dependency .([\w-]+)",
)
_MISSING_FILE = _lines(
    r"No such file or directory: '([^'\n]+)'",
    r"can't open file '([^'\n]+)'",
    r"ENOENT: no such file or directory, \w+ '([^'\n]+)'",
    r"Cannot find module '(/[^'\n]+)'",
    r"(?i:no such file or directory|file not found): ([^\s']+)",
    r"(?:^|\s)'?([^\s:']+)'?: No such file or directory",
)
OUTAGE = _lines(
    r"(?i:connection (?:refused|reset|timed out|aborted)|network is unreachable|no route to host|read timed out)",
    r"(?i:name or service not known|temporary failure in name resolution|could not resolve|nodename nor servname)",
    r"(?i:failed to connect|couldn't connect|could not connect|cannot connect to|unable to connect|tunnel connection failed)",
    r"\bE(?:CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|AI_AGAIN|NETUNREACH)\b|TimeoutError: timed out|fetch failed",
    r"(?i:service unavailable|bad gateway|gateway time-?out|too many requests|internal server error|rate limit exceeded)",
    r"(?:HTTP(?: Error|/[\d.]+)?|returned error:|status(?: code)?:?) (?:401|429|5\d\d)\b|RemoteDisconnected",
    r"(?i:\b(?:server|service|host|cluster|api|endpoint|database|backend)\b.{0,40}\b(?:unreachable|unavailable|"
    r"not (?:responding|reachable)|did not respond|is down|is offline)|(?:cannot|could not|unable to) reach)",
    r"(?i:returned|responded(?: with)?|replied|answered) (?:429|50[0234])\b(?! \w+s\b)",
    r"(?i:\b401\W{1,3}(?:client error: )?unauthori[sz]ed|payment required|(?:invalid|expired|incorrect) api.?key)",
    r"skillfarm gateway: refused|CONNECT tunnel failed",
)
EXHAUSTION = _lines(
    r"(?i:no space left on device|cannot allocate memory|out of memory|file size limit exceeded|file too large)",
    r"(?i:quota exceeded|too many open files|cpu time limit exceeded)",
    r"^MemoryError|\bKilled\b|fork: (?:retry: )?Resource temporarily unavailable|can't start new thread",
    r"(?i:no cuda-capable device|found no nvidia driver)",
)
_COMPLAINT = _lines(
    r"^[ \t]*(?:[\w./-]+: )?(?i:error|fatal|err!)(?:\[\w+\])?(?::|\s-)",
    r"^make(?:\[\d+\])?: \*\*\*|^npm (?:ERR!|error)|^FAILED\b|\bPermission denied\b|cannot execute|bad interpreter",
    r"^(?:오류|에러|错误|エラー|Fehler|Erreur|Ошибка)\s*[:：]",
)
_NEVER_RAN = re.compile(
    r"\s*(?:<tool_use_error>|The user doesn't want|\[Request interrupted|Cancelled|Permission (?:to use|for this)"
    r"|Unknown tool|Invalid arguments|Tool .* not found|unsupported call|failed to parse function)"
)
_ALL = (CRASH, MISUSE, _MISSING_TOOL, _MISSING_FILE, OUTAGE, EXHAUSTION, _COMPLAINT)
_EXAMINED = 6000


def ends_of(output: str) -> str:
    """Errors show at either end, and these patterns should not crawl through megabytes."""
    ends = output if len(output) <= 2 * _EXAMINED else f"{output[:_EXAMINED]}\n{output[-_EXAMINED:]}"
    return "\n".join(line[:400] for line in ends.split("\n"))


def error_lines(output: str) -> list[str]:
    return list(_error_lines(ends_of(output)))


@lru_cache(maxsize=256)
def _error_lines(text: str) -> tuple[str, ...]:
    starts = sorted({text.rfind("\n", 0, match.end() - 1) + 1 for pattern in _ALL for match in pattern.finditer(text)})
    return tuple(text[start:].partition("\n")[0] for start in starts)


def headline(output: str) -> str:
    """The line that best says what went wrong."""
    lines = error_lines(output) or ends_of(output).strip().split("\n")
    return lines[-1].strip()


def missing_tools(output: str) -> list[str]:
    return list(_named(_MISSING_TOOL, ends_of(output)))


def missing_files(output: str) -> list[str]:
    return list(_named(_MISSING_FILE, ends_of(output)))


@lru_cache(maxsize=256)
def _named(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    return tuple(match[match.lastindex or 0] for match in pattern.finditer(text))


def never_ran(output: str) -> bool:
    """The harness refused or cancelled the call."""
    return bool(_NEVER_RAN.match(output))
