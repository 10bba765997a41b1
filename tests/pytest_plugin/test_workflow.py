"""The workflow in docs/guides/ci.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

PAGE = Path(__file__).parents[2] / "docs" / "guides" / "ci.md"
(WORKFLOW,) = re.findall(r"(?ms)^```yaml\n(.*?)^```", PAGE.read_text())


def test_actionlint_accepts_the_workflow_and_would_notice_a_slip(program):
    def lint(workflow):
        command = [program("actionlint"), "-"]
        return subprocess.run(command, input=workflow, capture_output=True, text=True)

    result = lint(WORKFLOW)
    assert result.returncode == 0, result.stdout + result.stderr
    assert '"modle" is not defined' in lint(WORKFLOW.replace("steps.model.", "steps.modle.")).stdout


def test_with_an_empty_cache_the_test_step_fails_offline_and_the_summary_says_why(project):
    project.write("test_it.py", "def test_it(judge): judge.evaluate('Hi', 'is polite')")
    steps = {step.get("name"): step for step in yaml.safe_load(WORKFLOW)["jobs"]["judge"]["steps"]}
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "LOCALJUDGE_HOME": str(project.folder / "home"),
        "GITHUB_STEP_SUMMARY": "summary",
    }
    codes = [
        subprocess.run(
            ["bash", "-ec", step["run"]],
            cwd=project.folder,
            env=environment | step.get("env", {}),
            capture_output=True,
        ).returncode
        for step in (steps["Run the tests"], steps["Write the summary"])
    ]
    assert codes == [1, 0]
    assert "LOCALJUDGE_OFFLINE forbids downloads" in (project.folder / "summary").read_text()
    assert (project.folder / "reports" / "judge.html").exists()


def test_the_key_of_the_cache_follows_the_model(tmp_path):
    steps = {step.get("name"): step for step in yaml.safe_load(WORKFLOW)["jobs"]["judge"]["steps"]}
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "LOCALJUDGE_MODEL": "flan-t5-small",
        "GITHUB_OUTPUT": str(tmp_path / "output"),
    }
    subprocess.run(["bash", "-ec", steps["Name the model"]["run"]], env=environment, check=True)
    assert (tmp_path / "output").read_text() == "model=flan-t5-small\n"
    assert "steps.name.outputs.model" in steps["Restore the model"]["with"]["key"]
