"""The manual's links, and the tutorial's commands as they stand on its page."""

import os
import re
import shutil

from support import BIN, ROOT, run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall("(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {name}#{anchor}")
    assert len(PAGES) > 20 and not broken, "\n".join(broken)


def test_the_tutorial(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text())
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    output = run("bash", "-ec", "".join(blocks), cwd=tmp_path, env=environment, timeout=600).stdout

    logged = [float(one) for one in re.findall(r"force error (\S+) eV/Angstrom RMS", output)]
    of_model, of_run = map(float, re.findall(r"(?m)^Force +RMSE +: (\S+)", output))
    assert len(logged) == 3 and 1e-5 < max(logged) < 1e-3
    assert of_model > 10 * 1e-3, "the budget is under a tenth of the model's own error"
    assert 1e-5 < of_run < 1e-3
    assert "<svg" in (tmp_path / "examples/lammps/tuned.html").read_text()
