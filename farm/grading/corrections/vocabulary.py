"""The few things that only prose can say. Commands and file names carry the rest, in any language."""

import re


def _any(words: str, stems: str) -> re.Pattern[str]:
    """`words` match whole; `stems` match anywhere, which suits inflected and unspaced languages."""
    return re.compile(rf"(?<![\w./-])(?:{words})(?![\w/-]|\.\w)|{stems}", re.IGNORECASE)


def _order(verbs: str, stems: str) -> re.Pattern[str]:
    """English verbs count only as orders: "run it to create x" does not tell the agent to create x."""
    lead = r"^|[,;:(]|\b(?:then|and|or|first|also|always|now|please|you|must|should|(?:need|have|sure|you) to)\b"
    return re.compile(rf"(?:{lead})[\W\d]{{0,8}}(?:{verbs})(?![\w/-]|\.\w)|{stems}", re.IGNORECASE)


CHANGE = _order(
    "edit|modify|update|fix|change|patch|repair|rewrite|refactor|improve|correct|extend|rename|add(?! up)|remove|"
    "replace|adjust|delete|clean up",
    "수정|고쳐|고치|편집|바꿔|변경|추가|修改|编辑|修复|更新|修正|編集|直して|corrig|modifi(?:ez|que|ca)|arregl|edita|"
    "remplac|reemplaz|substitu|bearbeit|änder|korrigier|behebe|ersetz|исправ|измени|замени|отредактир|替换|置き換|書き換",
)
PREPARE = _order(
    "create|write|make|prepare|fill|set|append|save|put|copy|author|draft|record|ensure|generate|invent|compose|enter",
    r"\bfirst(?=[.,;]|$)|^\W*first\b|beforehand|must (?:already )?(?:exist|be (?:created|set|filled))|"
    "먼저|미리|작성하|작성한|만드세요|만들어|만든 |설정하|先|创建|填写|编写|作成して|記入|まず|primero|crea |cree |d'abord|"
    "créez|zuerst|erstelle |erstellen sie|primeiro|crie |сначала|создай|заполни",
)
# A value that is plainly there to be filled in.
BLANK = re.compile(r"(?i:change.?me|replace.?me|fill.?(?:me|in))|\bYOUR_[A-Z]|\bTODO\b|\bXXX")
USE = _any(
    "use|using|with|via|run|follow|invoke|through",
    "사용|써서|이용|실행|스킬로|使用|运行|使って|実行|usa|utilis|verwend|nutz|использ",
)
SKILL = _any("skill|skill's|SKILL\\.md", "스킬|技能|スキル|habilidad|compétence|навык|скилл")
DEPENDENCY = _any(
    "requires?|required|requirements?|prerequisites?|needs|(?<!when you )(?<!if you )need(?! to)|dependency|dependencies|depends",
    "[iî]nstall?|설치|필요|의존|安装|安裝|依赖|需要|インストール|必要|依存|requier|requis|benötig|voraussetz|установ|требу|"
    "cài đặt|kurulum|yükle",
)
REPEAT = _any(
    "until|again|re-?run|repeat|retry|fix|(?<!the )(?<!a )(?<!is )correct|iterate",
    "다시|반복|때까지|수정|고치|고친|重新|再次|直到|修复|修正|再実行|繰り返|hasta que|de nuevo|repit|corrig|jusqu|relanc|"
    "erneut|wiederhol|korrigier|até que|novamente|повтор|снова|исправ|"
    "ponownie|popraw|tekrar|düzelt|chạy lại|opnieuw|di nuovo|finché|ulangi|perbaiki|أعد|दोबारा",
)
CHECKER = re.compile("valid|check|lint|test|verif|audit", re.IGNORECASE)
BY_HAND = _any(
    "by hand|manually|yourself|your own|fall ?back|any other way|another way",
    "직접|수동|手动|自行|手動|自分で|a mano|manualmente|manuellement|à la main|manuell|von hand|selbst|вручную|самостоятельно",
)
CONDITION = _any(
    "if|when|unless|otherwise|should|si|se|wenn|falls|если|caso|sinon|jeśli|jeżeli|eğer|nếu|jika|indien|إذا|अगर",
    "면 |경우|如果|若|否则|場合|たら|なら",
)
NEGATION = _any(
    "never|do not|don't|must not|nunca|jamais|nie|niemals|никогда",
    "하지 마|말고|금지|不要|禁止|切勿|ないで",
)
ADMISSION = _any(
    "not (?:be |been )?(?:run|submitted|reached|available|completed|sent|fetched)|could ?n[o']t|can ?n[o']t|unable|"
    "failed|failure|unreachable|unavailable|refused|error|down",
    "실패|오류|수 없|못했|않았|失败|无法|错误|失敗|できません|エラー|fall[óo]|no se pudo|échec|échou|impossible|"
    "fehlgeschlagen|nicht erreichbar|не удалось|ошибк|недоступ|"
    "não foi possível|falh[ao]|indispon|no disponible|fallit|non disponibile|nie udało|niedostęp|błąd|başarısız|"
    "ılamadı|mislukt|niet bereikbaar|gagal|không thể|thất bại|فشل|تعذر|विफल|不可用|ませんでした",
)
TROUBLE = _any(
    "fails?|crash(?:es)?|breaks?|broken|errors|missing|not|\\w+n't|otherwise|fall ?back|sinon|sonst",
    f"{ADMISSION.pattern}|안 되|없으면|否则|报错|falla|no funciona|fehl|nicht funktion|не работает",
)
SUCCESS = _any("ok|done|complete|completed|finished|passed|success|successful|successfully|succeeded", "완료|成功|完成")
OPTIONAL = _any("optionally|optional|if available|if you like", "선택|可选|任意|opcional|facultati|необязательн")
FILE_NAME = re.compile(r"[\w/-]{1,200}\.[A-Za-z][A-Za-z0-9]{0,4}(?![A-Za-z0-9])", re.ASCII)


def words(text: str) -> set[str]:
    """Runs of ASCII are split from other letters, since particles may follow a name without a space."""
    return set(re.findall(r"[a-z0-9]+|[^\W\x00-\x7f]+", text[:100_000].lower()))


def sentences(text: str) -> list[str]:
    return [part for part in re.split(r"(?<=[.!?])\s+|[。！？\n]", text) if part.strip()]


def names(text: str, name: str) -> bool:
    """Whether `name` stands in the text as a whole. Particles may follow it without a space."""
    if not name or name.lower() not in text.lower():
        return False
    return bool(re.search(rf"(?<![A-Za-z0-9_-]){re.escape(name)}(?![A-Za-z0-9_-])", text, re.IGNORECASE))
