import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.processes import REPOSITORY_ROOT


@pytest.mark.parametrize(
    ("platform", "machine", "expected_wheel"),
    [
        ("linux", "x86_64", "onnxruntime-gpu"),
        ("win32", "AMD64", "onnxruntime-gpu"),
        ("linux", "aarch64", "onnxruntime"),
        ("win32", "ARM64", "onnxruntime"),
        ("darwin", "arm64", "onnxruntime"),
    ],
)
def test_gpu_extra_installs_exactly_one_onnx_runtime_wheel(platform, machine, expected_wheel):
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    requirements = map(Requirement, project["dependencies"] + project["optional-dependencies"]["gpu"])
    environment = {"sys_platform": platform, "platform_machine": machine}
    names = {item.name for item in requirements if not item.marker or item.marker.evaluate(environment)}
    assert names & {"onnxruntime", "onnxruntime-gpu"} == {expected_wheel}
