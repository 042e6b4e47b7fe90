"""Advice, documents and images before the judge, and script assertions in the check job."""

import base64
import io
import json

import docx
import openpyxl
import pptx
import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from execution.kit import ONCE, by, holds, scripted, statuses
from support.model import Say, all_strings, rulings

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def pdf(text):
    writer, content = pypdf.PdfWriter(), DecodedStreamObject()
    page = writer.add_blank_page(200, 200)
    font = DictionaryObject({NameObject("/BaseFont"): NameObject("/Helvetica")})
    font[NameObject("/Subtype")] = NameObject("/Type1")
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject({NameObject("/F"): font})})
    content.set_data(f"BT /F 12 Tf 10 10 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    return saved(writer.write)


def documents():
    letter, book, deck = docx.Document(), openpyxl.Workbook(), pptx.Presentation()
    letter.add_table(1, 1).cell(0, 0).text = "Dear Zoë"
    book.active.append(["Revenue", 57, "=B1*2"])
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Roadmap", "Speak slowly"
    return {
        "a.docx": saved(letter.save),
        "b.xlsx": saved(book.save),
        "c d.pptx": saved(deck.save),
        "e.PDF": pdf("Bill"),
    }


def maker(project, name, outputs, *assertions):
    case = scripted(name, "cp {skill_dir}/made/* .", assertions=list(assertions))
    project.skill(name, files={f"made/{path}": data for path, data in outputs.items()}, cases=[case])


@pytest.mark.parametrize("place", ["project", "docker_project"])
def test_the_judge_reads_documents_and_sees_images(request, model, place):
    project = request.getfixturevalue(place)
    posing = {"zipfile.py": "raise SystemExit(1)", "pypdf.py": "raise SystemExit(1)"}
    outputs = documents() | posing | {"chart.png": base64.b64decode(PNG)}
    maker(project, "office", outputs, "The papers are in order.", holds("a.docx", "Dear Zoë"))
    project.use_model(model, judge=True, images=True)

    trial = project.run("--runtime", "script", *ONCE).trial

    assert trial["status"] == "pass", trial
    shown = all_strings(model.judge_requests)
    wanted = ["Dear Zoë", "Revenue\t57\t=B1*2", "Roadmap", "Speak slowly", "Bill", f"data:image/png;base64,{PNG}"]
    assert [text for text in wanted if text not in shown] == []


def test_evidence_that_cannot_be_read_is_ungraded_whatever_the_judge_says(project, model):
    maker(project, "corrupt", {"a.docx": b"not a document"}, "The letter is polite.")
    maker(project, "scan", {"a.pdf": pdf("")}, "The bill is right.")
    maker(project, "typed", {"a.pdf": pdf("")}, holds("a.pdf", "Bill") | {"negate": True})
    maker(project, "unseen", {"chart.png": base64.b64decode(PNG)}, "chart.png has a legend.")
    project.use_model(model, judge=True)

    done = project.run("--runtime", "script", *ONCE)

    assert statuses(by("skill", done)) == dict.fromkeys(("corrupt", "scan", "typed", "unseen"), "ungraded")
    assert done.code == 3
    assert PNG not in json.dumps(model.judge_requests)


@pytest.mark.parametrize(
    ("cited", "status"),
    [
        ({"step": 3}, "pass"),
        ({"step": 2}, "ungraded"),
        ({"step": 1}, "ungraded"),
        ({"step": 3, "file": "chart.png"}, "ungraded"),
    ],
)
def test_a_ruling_on_an_unseen_image_stands_only_on_a_printed_result(project, model, cited, status):
    case = scripted("size", "cp {skill_dir}/chart.png .", "echo 1 x 1", assertions=["chart.png is one pixel wide."])
    project.skill("chart", files={"chart.png": base64.b64decode(PNG)}, cases=[case])
    project.use_model(model, judge=True)
    model.judge = lambda text: rulings(text, lambda assertion: "holds", **cited)

    assert project.run("--runtime", "script", *ONCE).trial["status"] == status


def test_script_assertions_run_on_a_copy_with_the_contracts_files_and_no_credentials(project):
    scripts = {
        "holds": "cmp out.txt {skill_dir}/evals/expected.txt && grep -q said $FARM_ANSWER_FILE && test -z $SHOP_TOKEN",
        "fails": "echo wrong total; exit 1",
        "crashes": "no-such-checker",
        "destroys": "rm out.txt",
    }
    cases = [
        scripted(
            name, "echo 57 > out.txt; echo said", assertions=[{"type": "script", "run": run}, holds("out.txt", "57")]
        )
        for name, run in scripts.items()
    ]
    project.skill("checked", files={"evals/expected.txt": "57\n"}, cases=cases, credentials=["SHOP_TOKEN"])
    project.configure(allow={"credentials": ["SHOP_TOKEN"]})
    project.env["SHOP_TOKEN"] = "not-for-checks"

    trials = by("case", project.run(*ONCE))

    assert statuses(trials) == {"holds": "pass", "fails": "fail", "crashes": "error", "destroys": "pass"}
    assert "wrong total" in trials["fails"]["assertions"][0]["evidence"]


def test_judged_assertions_are_gated_on_a_threshold_and_typed_ones_stay_strict(project, model):
    advice = [f"Good point {n}." for n in range(9)] + ["Missed point."]
    no_tools = {"type": "tool_used", "negate": True}

    def case(name, *more):
        model.script(f"<{name}>", name, Say("Which region do you mean?"))
        return {"id": 1, "prompt": f"<{name}>", "assertions": [*advice, *more]}

    project.skill("public", files={"evals/evals.json": {"skill_name": "public", "evals": [case("public")]}})
    project.skill("strict", cases=[case("strict")])
    project.skill("own", cases=[case("own", no_tools)], pass_threshold=0.9)
    project.skill("typed", cases=[case("typed", holds("absent.txt", "x"))], pass_threshold=0.5)
    project.skill("overridden", cases=[case("overridden")], pass_threshold=0.5)
    project.configure(skills=[{"match": "overridden", "pass_threshold": 0.95}])
    project.use_model(model, judge=True)
    model.judge = lambda text: rulings(text, lambda assertion: "fails" if "Missed" in assertion else "holds")

    done = project.run(*ONCE)

    assert statuses(by("skill", done)) == {
        **dict.fromkeys(("public", "own"), "pass"),
        **dict.fromkeys(("strict", "typed", "overridden"), "fail"),
    }
    assert {skill["name"]: skill["score"] for skill in done.json["skills"]}["public"] == pytest.approx(0.9)
