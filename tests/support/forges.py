"""GitLab and GitHub on loopback, over a real git repository. They refuse what the real ones are known to."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN, BOT, PAGE = "forge-test-token-51c2e07d", 7, 2
LONGEST_COMMENT = {"gitlab": 1_000_000, "github": 65_536}


class Forge(ThreadingHTTPServer):
    def __init__(self, project, kind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.project, self.kind, self.url = project, kind, f"http://127.0.0.1:{self.server_port}"
        self.comments, self.writes = [], []
        self.throttle = self.lose_replies = 0
        self.diff_failures = []  # The statuses with which the next requests for the diff are answered.
        gitlab = {"CI_API_V4_URL": self.url, "CI_PROJECT_ID": "team/skills", "CI_MERGE_REQUEST_IID": "5"}
        github = {"GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": "team/skills", "GITHUB_REF": "refs/pull/5/merge"}
        project.env |= (gitlab if kind == "gitlab" else github) | {f"{kind.upper()}_TOKEN": TOKEN}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def head(self):
        return self.project.git("rev-parse", "HEAD")

    @property
    def inline(self):
        return [comment for comment in self.comments if comment.get("lines") and comment["author"] == BOT]

    @property
    def summaries(self):
        return [comment for comment in self.comments if not comment.get("lines") and comment["author"] == BOT]

    def diffs(self):
        names = self.project.git("diff", "--name-only", "-z", "main", "HEAD").split("\0")
        whole = {name: self.project.git("diff", "main", "HEAD", "--", name) for name in names if name}
        return {name: text[text.find("@@") :] + "\n" for name, text in whole.items()}

    def numbering(self, path):
        """The old number of each line of the new file; None for an added line."""
        body = self.project.git("diff", "--unified=9999", "main", "HEAD", "--", path).partition("@@\n")[2]
        old, numbers = 0, []
        for line in body.split("\n"):
            old += not line.startswith("+")
            if not line.startswith("-"):
                numbers.append(None if line.startswith("+") else old)
        return dict(enumerate(numbers, 1))

    def add(self, body, author=BOT, **more):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "author": author, "resolved": False} | more)
        return self.comments[-1]

    def apply(self, comment):
        """As the button does."""
        fence, new = re.search(r"(?s)(`{3,})suggestion[^\n]*\n(.*)\1$", comment["body"]).groups()
        assert fence not in new
        path, (first, last) = self.project.root / comment["path"], comment["lines"]
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join([*lines[: first - 1], new, *lines[last:]]))
        self.project.commit("Apply suggestion")

    def refusal(self, path, query, headers, body):
        """The status with which a request is turned down before it is looked at, if any."""
        is_gitlab = self.kind == "gitlab"
        has_token = headers["authorization"] == f"Bearer {TOKEN}" or (is_gitlab and headers["private-token"] == TOKEN)
        if not has_token:
            return 401
        if not is_gitlab and not headers["user-agent"]:
            return 403
        if path.endswith("/diffs") and int(query.get("per_page", 20)) > 30:
            return 500
        if path.endswith(("/diffs", "/files")) and self.diff_failures:
            return self.diff_failures.pop(0)
        if body and "body" in body and not 0 < len(body["body"].strip()) <= LONGEST_COMMENT[self.kind]:
            return 400 if is_gitlab else 422
        return None

    def gitlab(self, method, path, body):
        rest = path.removeprefix("/projects/team%2Fskills/merge_requests/5")
        shas = {
            "base": self.project.git("rev-parse", "main"),
            "start": self.project.git("rev-parse", "main"),
            "head": self.head,
        }
        if (method, path) == ("GET", "/user"):
            return 200, {"id": BOT}
        if method == "GET":
            notes = [
                {"id": c["id"], "body": c["body"], "author": {"id": c["author"]}, "position": c.get("path")}
                for c in self.comments
            ]
            return 200, {
                "/versions": [{f"{side}_commit_sha": sha for side, sha in shas.items()}],
                "/diffs": [{"old_path": name, "new_path": name, "diff": diff} for name, diff in self.diffs().items()],
                "/discussions": [{"id": f"d{note['id']}", "notes": [note]} for note in notes],
            }[rest]
        if method == "PUT":
            assert len(body) == 1, "either body or resolved"
            self.comments[int(rest.rpartition("/")[2]) - 1].update(body)
            return 200, {}
        if rest == "/notes":
            return 201, self.add(body["body"])
        at = body["position"]
        is_current = all(at[f"{side}_sha"] == sha for side, sha in shas.items()) and at["new_path"] in self.diffs()
        if not is_current or self.numbering(at["new_path"]).get(at["new_line"], 0) != at.get("old_line"):
            return 400, {"message": "line_code must be a valid line code"}
        above, below = map(int, re.search(r"suggestion:-(\d+)\+(\d+)", body["body"]).groups())
        return 201, self.add(
            body["body"],
            path=at["new_path"],
            lines=(at["new_line"] - min(above, 100), at["new_line"] + min(below, 100)),
        )

    def github(self, method, path, body):
        rest = path.removeprefix("/repos/team/skills")
        if path == "/user":
            return 403, {"message": "Resource not accessible by integration"}
        if path == "/graphql":
            return 200, self._graphql(body)
        if method == "GET":
            user = {True: {"login": "github-actions[bot]", "type": "Bot"}, False: {"login": "someone", "type": "User"}}
            listed = [c | {"user": user[c["author"] == BOT]} for c in self.comments]
            return 200, {
                "/pulls/5": {"head": {"sha": self.head}},
                "/pulls/5/files": [{"filename": name, "patch": diff} for name, diff in self.diffs().items()],
                "/pulls/5/comments": [c for c in listed if c.get("lines")],
                "/issues/5/comments": [c for c in listed if not c.get("lines")],
            }[rest]
        if method == "PATCH":
            self.comments[int(rest.rpartition("/")[2]) - 1].update(body)
            return 200, {}
        if rest == "/issues/5/comments":
            return 201, self.add(body["body"])
        first, last = body.get("start_line", body["line"]), body["line"]
        spans = [
            (int(start), int(start) + int(size or 1))
            for start, size in re.findall(r"(?m)^@@ \S+ \+(\d+),?(\d*)", self.diffs().get(body["path"], ""))
        ]
        in_one_hunk = any(start <= first and last < end for start, end in spans)
        if body["commit_id"] != self.head or not in_one_hunk or body.get("start_line", -1) >= last:
            return 422, {"message": "Validation Failed"}
        return 201, self.add(body["body"], path=body["path"], lines=(first, last))

    def _graphql(self, body):
        if "resolveReviewThread" in body["query"]:
            self.comments[int(body["variables"]["id"]) - 1]["resolved"] = True
            return {"data": {}}
        nodes = [{"id": str(c["id"]), "comments": {"nodes": [{"fullDatabaseId": str(c["id"])}]}} for c in self.inline]
        return {
            "data": {
                "repository": {"pullRequest": {"reviewThreads": {"nodes": nodes, "pageInfo": {"hasNextPage": False}}}}
            }
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self):
        forge, url, headers = self.server, urlsplit(self.path), {}
        body = json.loads(self.rfile.read(int(self.headers.get("content-length") or 0)) or "null")
        query = dict(parse_qsl(url.query))
        if status := forge.refusal(url.path, query, self.headers, body):
            reply = {"message": "Refused"}
        elif forge.throttle:
            forge.throttle, status, reply, headers = forge.throttle - 1, 429, {}, {"retry-after": "0"}
        else:
            status, reply = getattr(forge, forge.kind)(self.command, url.path, body)
            forge.writes += [(self.command, url.path, body)] * (self.command != "GET")
        if status == 201 and forge.lose_replies:
            forge.lose_replies, status = forge.lose_replies - 1, 502
        if isinstance(reply, list):
            page = int(query.get("page", 1))
            onward = urlencode(query | {"page": page + 1})
            headers = {"link": f'<{forge.url}{url.path}?{onward}>; rel="next"'} if reply[page * PAGE :] else {}
            reply = reply[(page - 1) * PAGE : page * PAGE]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = do_PATCH = answer
