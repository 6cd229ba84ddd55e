"""Every example in the README and the manual."""

import json
import re
import shlex
import shutil
import sys

import pytest
import typer

from example_files import EXAMPLES, ROOT
from prism_bringup import cli
from prism_bringup.checks import check_settings
from prism_core.settings_file import load_settings
from prism_planner.tasks.registry import load_task

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BRIEF = {
    "run": "",
    "check": "",
    "bench": "--episodes 1 --workers 1",
    "tune": "--trials 2 --episodes 1 --final-episodes 2 --set task.time_limit_s=0.1",
}
HAVE_OWN_TESTS = ("--view", "--video", "calibrate", "reproduce")  # and are only parsed here


def blocks(language):
    pattern = re.compile(rf"^( *)```{language}\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
    found = (match for page in PAGES for match in pattern.findall(page.read_text()))
    return [re.sub(rf"(?m)^{indent}", "", text) for indent, text in found]


@pytest.mark.parametrize("text", blocks("yaml"), ids=lambda text: text[:30])
def test_settings_pass_the_check(tmp_path, text):
    (tmp_path / "arm.urdf").write_text((EXAMPLES / "arms" / "seven.urdf").read_text().replace('"flange"', '"tool0"'))
    shutil.copytree(EXAMPLES / "steps" / "things", tmp_path / "things")
    (tmp_path / "cell.yaml").write_text(text.replace("LEFT_ADDRESS", "127.0.0.1").replace("RIGHT_ADDRESS", "127.0.0.2"))
    task = str(tmp_path / "cell.yaml") if "steps:" in text else "ball"
    assert check_settings(load_task(task, load_settings([tmp_path / "cell.yaml"])))


def test_steps_in_python_do_their_job():
    (code,) = blocks("py")
    exec(code, found := {})
    assert found["result"]["success"]
    assert load_task(found["result"]["task"], load_settings(base=found["result"]["settings"])).scene.first == "die"


def test_the_loop_of_ones_own_carries_the_ball(capsys):
    (code,) = blocks("python")
    assert len(code.splitlines()) <= 15
    exec(code, found := {})
    assert found["robot"].plant.pose("payload").position == pytest.approx([0, 0.27, 0.3], abs=0.03)
    assert capsys.readouterr().out.startswith("the ball is at")


@pytest.mark.parametrize(
    "text", [each for each in blocks("sh") if re.search("(?m)^prism ", each)], ids=lambda text: text[:40]
)
def test_commands_do_what_they_are_shown_for(tmp_path, monkeypatch, capsys, text):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    shutil.copytree(EXAMPLES / "steps" / "things", tmp_path / "things")
    (tmp_path / "job.yaml").write_text(re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/tutorial.md").read_text())[0])
    monkeypatch.chdir(tmp_path)
    for line in re.findall("(?m)^prism .*", text):
        words = shlex.split(line, comments=True)
        if any(word in HAVE_OWN_TESTS for word in words):
            given = typer.main.get_command(cli.app).commands[words[1]].make_context(words[1], words[2:]).params
            load_task(given.get("task") or "ball", load_settings([], given["assignments"]))
            continue
        monkeypatch.setattr(sys, "argv", [*words, *BRIEF[words[1]].split(), "--json"])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        assert ended.value.code == 0, printed
        result = json.loads(printed.out)
        if words[1] == "check":
            assert "look-ahead" in result["passed"][-1]
        elif words[1] == "tune":  # its episodes are cut short, and the next line runs a whole one with its weights
            assert [each["failure"].partition(":")[0] for each in result["start"]["episodes"]] == ["time limit"] * 2
        else:
            episodes = [result] if words[1] == "run" else [each for task in result for each in task["results"]]
            assert {each["failure"] for each in episodes} == {None}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
