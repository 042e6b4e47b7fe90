"""Parses a shell line into the simple commands that it runs, in order."""

import posixpath
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_VARIABLE = re.compile(r"\$(?:\{(\w+)(?::?-[^}]*)?\}|(\w+|[@*]))")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_ONE_COMMAND = ("command", "variable_assignment", "function_definition", "command_substitution", "process_substitution")
_SHELL = re.compile(r"(.*/)?(ba|z|da)?sh")
_LOOP_ROUNDS, _MAX_COMMANDS, _MAX_DEPTH = 6, 500, 4
_MAX_CHARACTERS = 200_000
_per_thread = threading.local()


@dataclass(eq=False, slots=True)
class Command:
    words: list[str]  # Without quotes, and with the variables filled in that the line itself sets.
    text: str
    cwd: str
    env: dict[str, str] = field(default_factory=dict)
    typed: tuple[str, ...] = ()  # The words as they were written.
    outputs: list[str] = field(default_factory=list)
    appends: bool = False
    inputs: list[str] = field(default_factory=list)
    heredoc: str = ""
    joined_by: str = ""  # The operator in front of it: &&, || or |.
    fed_by: list["Command"] = field(default_factory=list)  # By a pipe, a substitution or a variable.
    nested: bool = False  # Runs in a subshell, a function, another script or the background.
    captured: bool = False  # Runs in a substitution, as in `$(…)`.
    tested: bool = False  # The line allows for its failure, with `||`, `!`, `if` or `while`.


@dataclass
class _Scope:
    cwd: str
    variables: dict[str, str]
    exported: dict[str, str] = field(default_factory=dict)
    producers: dict[str, list[Command]] = field(default_factory=dict)
    functions: dict[str, Node] = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)
    nested: bool = False
    captured: bool = False
    depth: int = 0

    def inner(self) -> "_Scope":
        return replace(self, variables=dict(self.variables), exported=dict(self.exported))

    def called_by(self, command: Command, arguments: list[str]) -> "_Scope":
        positional = {str(number): word for number, word in enumerate(arguments, 1)} | {"*": " ".join(arguments)}
        variables = self.variables | positional
        return replace(
            self, variables=variables, exported=command.env, arguments=arguments, nested=True, depth=self.depth + 1
        )


def parse_shell(
    line: str,
    cwd: str = "/",
    variables: dict[str, str] | None = None,
    scripts: Callable[[str], str | None] = lambda path: None,
) -> tuple[list[Command], str]:
    """The commands, and the working folder in which the line ends.

    A call of a function, or of a script whose text `scripts` gives, is replaced by the commands inside it.
    """
    reader, scope = _Reader(scripts), _Scope(cwd, dict(variables or {}))
    with suppress(RecursionError):  # What was read of an absurdly nested line still stands.
        reader.read(line, scope)
    return reader.commands, scope.cwd


def forks_shell(line: str) -> bool:
    """Whether the line has a subshell, a background job, or a loop or group in a pipeline.

    Function bodies and substitutions are left out: seen from the line, each is part of one simple command.
    """
    pending = [Parser(Language(tree_sitter_bash.language())).parse(line.encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        if node.type in ("subshell", "&"):
            return True
        if node.type == "pipeline" and any(map(_is_compound, node.named_children)):
            return True
        if node.type not in _ONE_COMMAND:
            pending += node.children
    return False


def _is_compound(node: Node) -> bool:
    body = node.child_by_field_name("body") if node.type == "redirected_statement" else node
    return body is not None and body.type.endswith("_statement")


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


class _Reader:
    def __init__(self, scripts: Callable[[str], str | None]) -> None:
        self._earlier = scripts
        self._scripts: dict[str, str] = {}  # Those that the line itself writes.
        self._visits = 0
        self.commands: list[Command] = []
        self._operator = ""

    def read(self, line: str, scope: _Scope) -> None:
        if not hasattr(_per_thread, "parser"):
            _per_thread.parser = Parser(Language(tree_sitter_bash.language()))
        # The parser takes quadratic time over a run of redirection signs, which no real command has.
        line = re.sub(r"([<>&|(])\1{8,}", r"\1", line[:_MAX_CHARACTERS])
        self._visit(_per_thread.parser.parse(line.encode(errors="replace") + b"\n").root_node, scope)

    def _visit(self, node: Node, scope: _Scope) -> None:
        self._visits += 1  # Nested loops and calls multiply, even where they hold no command.
        if len(self.commands) >= _MAX_COMMANDS or self._visits > _MAX_CHARACTERS:
            return
        handlers = {
            "command": self._command,
            "redirected_statement": self._redirected,
            "variable_assignment": self._assign,
            "declaration_command": self._declare,
            "for_statement": self._loop,
            "function_definition": self._define,
        }
        if node.type in handlers:
            handlers[node.type](node, scope)
        elif node.type == "subshell":
            self._children(node.children, replace(scope.inner(), nested=True))
        elif node.type in ("command_substitution", "process_substitution"):
            self._children(node.children, replace(scope.inner(), captured=True))
        else:
            self._children(node.children, scope)

    def _children(self, children: list[Node], scope: _Scope) -> None:
        start, in_condition = len(self.commands), False
        for child in children:
            if child.type in ("&&", "||", "|", "|&"):
                self._operator = child.type.replace("|&", "|")
            if child.type in ("!", "if", "elif", "then", "while", "until"):
                in_condition = child.type != "then"
            if child.is_named:
                start = len(self.commands)
                self._visit(child, scope)
            is_condition = in_condition and child.is_named and child.type != "do_group"
            if child.type == "&":
                for command in self.commands[start:]:
                    command.nested = True
            elif child.type == "||" or is_condition:
                for command in self.commands[start:]:
                    command.tested = True

    def _word(self, node: Node, scope: _Scope, sources: list[Command]) -> str:
        text = _text(node)
        if node.type in ("raw_string", "ansi_c_string"):
            return text.removeprefix("$")[1:-1]
        if node.type in ("concatenation", "command_name"):
            return "".join(self._word(child, scope, sources) for child in node.children)
        if text.strip('"').startswith("$(pwd)"):
            return scope.cwd + text.strip('"')[6:]
        if "$(" in text or "`" in text or "<(" in text:
            start, operator, self._operator = len(self.commands), self._operator, ""
            self._visit(node, scope)
            sources += self.commands[start:]
            self._operator = operator
        text = re.sub(r'\\(["\\])', r"\1", text[1:-1]) if node.type == "string" else re.sub(r"\\(.)", r"\1", text)
        text = "$HOME" + text[1:] if text.startswith("~/") else text
        known = scope.variables | {"PWD": scope.cwd} if "$" in text else {}
        sources += [c for match in _VARIABLE.finditer(text) for c in scope.producers.get(match[1] or match[2], [])]
        return _VARIABLE.sub(lambda match: known.get(match[1] or match[2], match[0])[:4096], text)

    def _assignment(self, node: Node, scope: _Scope) -> tuple[str, str]:
        name, value, sources = (
            _text(node.child_by_field_name("name")),
            node.child_by_field_name("value"),
            list[Command](),
        )
        text = self._word(value, scope, sources) if value else ""
        scope.producers[name] = sources
        return name, text

    def _assign(self, node: Node, scope: _Scope) -> None:
        name, value = self._assignment(node, scope)
        if not scope.producers[name]:
            scope.variables[name] = value

    def _declare(self, node: Node, scope: _Scope) -> None:
        for child in node.named_children:
            self._visit(child, scope)
            name = _text(child.child_by_field_name("name") or child)
            if node.children[0].type == "export":
                scope.exported[name] = scope.variables.get(name, "")

    def _define(self, node: Node, scope: _Scope) -> None:
        scope.functions[_text(node.child_by_field_name("name"))] = node.children[-1]

    def _loop(self, node: Node, scope: _Scope) -> None:
        values = [self._word(value, scope, []) for value in node.children_by_field_name("value")]
        for value in values[:_LOOP_ROUNDS] or ["*"]:
            scope.variables[_text(node.child_by_field_name("variable"))] = value
            self._children(node.children_by_field_name("body"), scope)

    def _command(self, node: Node, scope: _Scope) -> None:
        piped = self.commands[-1:] if self._operator == "|" else []
        command = Command([], _text(node), scope.cwd, dict(scope.exported), fed_by=piped)
        command.nested, command.captured = scope.nested, scope.captured
        for child in node.named_children:
            if child.type == "variable_assignment":
                command.env.update([self._assignment(child, scope)])
            elif child.type not in (*_REDIRECTS, "comment"):
                passes_all = _text(child).strip('"') == "$@"
                command.words += scope.arguments if passes_all else [self._word(child, scope, command.fed_by)]
                command.typed += (_text(child),)
        command.joined_by, self._operator = self._operator, ""
        start = len(self.commands)
        if scope.depth < _MAX_DEPTH and self._enter(command, scope):
            return self._redirect([c for c in node.children if c.type in _REDIRECTS], self.commands[start:], scope)
        match command.words:
            case ["find", *rest] if "-exec" in rest:
                command.words = [word for word in rest[rest.index("-exec") + 1 :] if word not in (";", "+")]
            case ["cd" | "pushd", folder, *_]:
                scope.cwd = posixpath.normpath(posixpath.join(scope.cwd, folder))
            case ["source" | ".", script, *_]:
                scope.exported[posixpath.basename(script)] = script
        self.commands.append(command)
        return self._redirect([child for child in node.children if child.type in _REDIRECTS], [command], scope)

    def _enter(self, command: Command, scope: _Scope) -> bool:
        """Read the commands inside a function, `sh -c` or a known script in place of the call."""
        words, self._operator = command.words, command.joined_by
        by_shell = len(words) > 1 and _SHELL.fullmatch(words[0])
        called = words[1:] if by_shell else words
        path = posixpath.normpath(posixpath.join(scope.cwd, called[0])) if called else ""
        script = self._scripts.get(path, self._earlier(path))
        if words and words[0] in scope.functions:
            self._visit(scope.functions[words[0]], scope.called_by(command, words[1:]))
        elif by_shell and called[0] in ("-c", "-lc", "-ec") and called[1:]:
            self.read(called[1], scope.called_by(command, called[3:]))
        elif script is not None and (by_shell or ("/" in words[0] and not re.match(r"#!(?!.*sh\b)", script))):
            self.read(script, scope.called_by(command, called[1:]))
        else:
            self._operator = ""
            return False
        return True

    def _redirected(self, node: Node, scope: _Scope) -> None:
        start, body = len(self.commands), node.child_by_field_name("body")
        if body is None:
            self.commands.append(Command([":"], "", scope.cwd))
        else:
            self._visit(body, scope)
        # The grammar hangs a redirection on a whole list or pipeline, but bash gives it to the last command.
        whole = body is not None and body.type not in ("list", "pipeline", "command", "negated_command")
        targets = [c for c in self.commands[start:] if c.words[:1] != ["cd"]] if whole else self.commands[start:][-1:]
        self._redirect([child for child in node.children if child.type in _REDIRECTS], targets, scope)

    def _redirect(self, redirects: list[Node], targets: list[Command], scope: _Scope) -> None:
        for node in redirects if targets else []:
            if node.type == "file_redirect":
                self._file_redirect(node, targets, scope)
                continue
            body = next((child for child in node.children if child.type == "heredoc_body"), None)
            if node.type == "herestring_redirect":
                targets[-1].heredoc = self._word(node.children[-1], scope, targets[-1].fed_by)
                continue
            targets[-1].heredoc = _text(body)
            self._redirect([child for child in node.children if child.type in _REDIRECTS], targets, scope)
            rest = [child for child in node.children if child.type not in _REDIRECTS and child != body]
            if targets[-1].words[:1] == ["cat"] and not targets[-1].appends:
                written = (posixpath.normpath(posixpath.join(scope.cwd, path)) for path in targets[-1].outputs)
                self._scripts |= dict.fromkeys(written, targets[-1].heredoc)
            self._children(rest, scope)

    def _file_redirect(self, node: Node, targets: list[Command], scope: _Scope) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        words = [self._word(word, scope, []) for word in node.children_by_field_name("destination")]
        targets[-1].words += words[1:]
        targets[-1].text += f" {_text(node)}"
        if not words or operator in (">&", "<&") or words[0].startswith("/dev/"):
            return
        for index, command in enumerate(targets):
            (command.inputs if operator == "<" else command.outputs).append(words[0])
            command.appends |= ">>" in operator or index > 0
