"""The check job."""

import shlex
from functools import cache
from importlib import resources, util
from pathlib import Path

from farm.errors import CancelledError
from farm.inputs import MEGABYTE
from farm.records.archive import Archive, File
from farm.records.bundle import Bundle, BundleFiles
from farm.records.order import ARTIFACTS
from farm.records.verdict import Checked, CheckOrder
from farm.sandbox.base import Spec
from farm.sandbox.choice import base_image, choose_sandbox
from farm.sandbox.folder import FARM, Folder, trial_folder
from farm.sandbox.session import open_session
from farm.text import shorten
from farm.worker import Worker

_LIBRARIES = {"docx": ("mammoth", "cobble"), "xls": ("openpyxl", "et_xmlfile"), "pdf": ("pypdf",)}
_CONTRACT = f"{FARM}/skill"


def check(order: CheckOrder, worker: Worker) -> Checked:
    bundle = Bundle.model_validate_json(worker.blobs.get(order.bundle))
    sandbox = choose_sandbox(worker.settings)
    image = _image(bundle, worker) if sandbox.name == "docker" else ""

    def watch() -> None:
        if worker.cancelled.is_set():
            raise CancelledError

    with trial_folder() as folder:
        _lay_out(folder, order, BundleFiles(bundle, worker.blobs), worker)
        folder.hand_over()
        with open_session(sandbox, Spec(folder, worker.settings.limits, image), watch) as session:
            # Documents first, since a script may change its copy. -I: an output must not pose as a library.
            extract = f"python3 -I {FARM}/lib/extract.py"
            read = {
                path: session.run(f"{extract} {shlex.quote('./' + path)}", keep=4 * MEGABYTE)
                for path in order.documents
            }
            env = {"FARM_ANSWER_FILE": f"{FARM}/answer.txt", "PYTHONSAFEPATH": "1", "PYTHONPATH": f"{_CONTRACT}/evals"}
            ran = {
                name: session.run(command.replace("{skill_dir}", _CONTRACT).replace("{artifacts_dir}", ARTIFACTS), env)
                for name, command in order.scripts.items()
            }
    return Checked(
        documents={path: None if outcome.exit_code else outcome.output for path, outcome in read.items()},
        scripts={name: (outcome.exit_code, shorten(outcome.output, 4000)) for name, outcome in ran.items()},
    )


def _image(bundle: Bundle, worker: Worker) -> str:
    """The trial's own image where this engine has it, since a script may need the same tools."""
    from farm.sandbox.images.build import identity_of

    used = bundle.versions.get("image")
    return (used and identity_of(used)) or base_image(worker.settings)


def _lay_out(folder: Folder, order: CheckOrder, files: BundleFiles, worker: Worker) -> None:
    copy = {}
    for path, entry in files.bundle.workspace.items():
        if entry.kind == "folder":
            copy[f"{path}/"] = File(b"")
        elif (data := files.final(path)) is not None:
            copy[path] = File(data, bool(entry.mode & 0o100))
    folder.put("workspace", copy)
    folder.put("farm", {"answer.txt": File(files.bundle.transcript.answer.encode())})
    if order.contract_files:
        folder.put("farm/skill", Archive(worker.blobs.get(order.contract_files)))
    if order.documents:
        suffixes = " ".join(path.lower().rpartition(".")[2] for path in order.documents)
        folder.put("farm/lib", {"extract.py": File(resources.files(__package__).joinpath("extract.py").read_bytes())})
        for library in (name for suffix, names in _LIBRARIES.items() if suffix in suffixes for name in names):
            folder.put(f"farm/lib/{library}", _sources(library))


@cache
def _sources(library: str) -> dict[str, File]:
    found = util.find_spec(library)
    assert found and found.origin, f"{library} is a declared dependency"
    top = Path(found.origin).parent
    return {path.relative_to(top).as_posix(): File(path.read_bytes()) for path in top.rglob("*.py")}
