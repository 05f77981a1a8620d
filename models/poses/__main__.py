"""Train both pose networks on one CPU thread, and write points.onnx and joints.onnx."""

import argparse
import logging
from pathlib import Path

import torch

from handcue.models.datasets.shrec17 import SHREC17
from handcue.models.poses.pipeline import train_joints_network, train_points_network
from handcue.streaming.core.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m handcue.models.poses", description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="SHREC'17's directory, with point clouds and skeletons"
    )
    parser.add_argument("--out", type=Path, required=True, help="The output directory")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:  # Report a wrong --data before the long training of the points network.
        for kind in ("points", "joints"):
            SHREC17.read(arguments.data, "validation", kind)
    except InputError as error:
        parser.error(str(error))
    arguments.out.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("handcue").setLevel(logging.INFO)
    torch.set_num_threads(1)
    points_network = train_points_network(arguments.out, arguments.seed)
    train_joints_network(arguments.out, arguments.seed, arguments.data, points_network)


if __name__ == "__main__":
    main()
