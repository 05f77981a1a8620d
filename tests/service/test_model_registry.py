import subprocess
import sys

from tests.support.processes import REPOSITORY_ROOT

# A fresh process, since other tests have already loaded the kernels.
SCRIPT = """
import gc
from numba.core.registry import CPUDispatcher
from handcue.client import Client
from handcue.streaming import PointsFrame, Zone
from tests.support.frames import simulate_frames, simulate_joint_swipe
from tests.support.servers import run_server

def list_loaded_kernels():
    dispatchers = [item for item in gc.get_objects() if type(item) is CPUDispatcher]
    return {(item.__name__, str(signature)) for item in dispatchers for signature in item.signatures}

depth_frames, joints_frames = simulate_frames("tap", fps=8)[:3], simulate_joint_swipe(1)[:3]
points_frames = [PointsFrame(joints_frames[0].joints_m.repeat(20, axis=0), 0.0)]
with run_server(model="skeleton") as server:
    initial_kernels = list_loaded_kernels()
    for frames, options in [
        (depth_frames, {"model": "default", "send": "depth", "zone": Zone(rotate=180, tilt=10)}),
        (depth_frames, {"model": "default", "send": "depth"}),
        (depth_frames, {"model": "default", "send": "points"}),
        (points_frames, {"model": "default"}),
        (joints_frames, {}),
    ]:
        list(Client(server.url).publish("camera", frames, poses=True, hands=True, **options))
    print(sorted(list_loaded_kernels() - initial_kernels))
"""


def test_no_live_frame_compiles_a_kernel_whatever_the_default_model():
    result = subprocess.run([sys.executable, "-c", SCRIPT], cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
