"""The import rules of docs/architecture.md, and the libraries that a subscriber loads."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from tests.support.processes import REPOSITORY_ROOT

# Each package may import the packages listed for it, and whatever those may import. A module belongs to the longest
# name that is a prefix of its own, so "streaming" is only streaming/__init__.py and "service" the modules beside api/.
DIRECT_IMPORTS = {
    "streaming.core": [],
    "streaming.protocol": ["streaming.core"],
    "streaming.tracking": ["streaming.core"],
    "streaming.inference": ["streaming.core"],
    "streaming.simulation": ["streaming.core"],
    "streaming.formats": ["streaming.protocol"],
    "streaming.poses": ["streaming.inference"],
    "streaming.recognition": ["streaming.poses", "streaming.tracking", "streaming.protocol"],
    "streaming.sources": ["streaming.formats", "streaming.simulation"],
    "streaming": ["streaming.recognition", "streaming.sources"],
    "client": ["streaming.protocol"],
    "client.publish_session": ["client", "streaming.tracking"],
    "client.benchmark": ["client.publish_session"],
    "models.data": ["streaming"],
    "models.datasets": ["models.data"],
    "models.synthesis": ["models.data"],
    "models.evaluation": ["models.synthesis", "models.datasets"],
    "models.networks": ["streaming"],
    "models.export": ["models.networks"],
    "models.training": ["models.export", "models.evaluation"],
    "models.poses": ["models.training"],
    "models": ["models.networks"],
    "service.pipeline": ["service"],
    "service": ["streaming"],
    "service.api": ["service.pipeline"],
    "service.server": ["service.api"],
    "service.cli": ["service.server", "client.benchmark", "models.training", "models"],
}
# Imports inside functions, which run only when the user selects the feature.
LAZY_IMPORTS = {
    ("service.loading", "models.export"),
    ("client.sync_client", "client.publish_session"),
    ("client.async_client", "client.publish_session"),
}
# The only packages that may import each library.
LIBRARY_USERS = {
    "torch": {"models.networks", "models.training", "models.export", "models.poses"},
    "lightning": {"models.training"},
    "fastapi": {"service.api"},
    "starlette": {"service.api"},
    "typer": {"service.cli"},
}


def get_package(module):
    return max((name for name in DIRECT_IMPORTS if f"{module}.".startswith(f"{name}.")), key=len)


def list_imports():
    """Yield (module without "handcue.", imported name) for each import statement in the source."""
    for directory in ("client", "models", "service", "streaming"):
        for path in (REPOSITORY_ROOT / directory).rglob("*.py"):
            module = ".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts)
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    assert node.level == 0, f"{path} has a relative import"
                    yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_follow_layer_order():
    allowed_packages = {}
    for package in TopologicalSorter(DIRECT_IMPORTS).static_order():
        allowed_packages[package] = {package}.union(*(allowed_packages[name] for name in DIRECT_IMPORTS[package]))
    violations = []
    for module, imported_name in list_imports():
        package, (library, _, target) = get_package(module), imported_name.partition(".")
        if library == "handcue":
            is_allowed = (
                get_package(target) in allowed_packages[package] or (module, get_package(target)) in LAZY_IMPORTS
            )
        else:
            is_allowed = package in LIBRARY_USERS.get(library, [package])
        if not is_allowed:
            violations.append(f"{module} imports {imported_name}")
    assert not violations, "\n".join(violations)


@pytest.mark.parametrize(
    "module",
    ["handcue.client", "handcue.client.async_client", "handcue.service.cli.watch", "handcue.service.cli.forward"],
)
def test_subscriber_loads_no_numerical_library(module):
    output = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert module in output.split()
    assert set(output.split()) & {"cv2", "fastapi", "httpx", "numba", "numpy", "onnxruntime", "scipy", "torch"} == set()
