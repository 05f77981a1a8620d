"""The points that a depth camera and the hand detector would give for a hand's joints."""

import cv2
import numpy as np
from numba import njit

from handcue.models.poses.hand_model import Doubles, normalize_vectors
from handcue.models.synthesis.skinning import CELL_SIZE_M, GRID_SIZE, draw_capsule
from handcue.streaming.core.frames import Floats
from handcue.streaming.tracking.depth.forearm import cut_forearm
from handcue.streaming.tracking.point_sampling import crop_hand

BACKGROUND_DEPTH_M = 1.0
_HAND_DISTANCE_M = 0.6
_KNUCKLES = (5, 9, 13, 17)
_KERNEL = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_PIXEL_GRID = np.stack(np.meshgrid(np.arange(GRID_SIZE), np.arange(GRID_SIZE)), axis=-1).astype(np.float32)


def build_capsules(joints_m: Doubles, rotations: Doubles, rng: np.random.Generator) -> tuple[Floats, Doubles]:
    """Return the skin's capsules (N, C, 8) around the joints' mean, and the directions (N, 3) toward the elbows.

    The arguments are those of `LabelledHands`. Unlike `build_skin`, this models the finger webs and the forearm.
    """
    count, joints = len(joints_m), joints_m.transpose(1, 0, 2)
    thumb_side = rotations[..., 0]
    finger_radius_m, palm_radius_m = rng.uniform((0.0072, 0.0115), (0.0108, 0.016), (count, 2)).T
    web_fraction = rng.uniform(0.1, 0.4, (count, 1))
    capsules = []

    def add_capsule(start_m: Doubles, start_radius_m: Doubles, end_m: Doubles, end_radius_m: Doubles) -> None:
        capsules.append(np.column_stack([start_m, start_radius_m, end_m, end_radius_m]))

    def add_finger(first_joint: int, radii_m: list[Doubles]) -> None:
        chain_m = list(joints[first_joint : first_joint + 4])
        # The last joint is on the fingertip's surface.
        chain_m[3] = chain_m[3] + 0.2 * (chain_m[2] - chain_m[3])
        for bone in range(3):
            add_capsule(chain_m[bone], radii_m[bone], chain_m[bone + 1], radii_m[bone + 1])

    add_finger(1, [1.25 * palm_radius_m, *(scale * finger_radius_m for scale in (1.45, 1.15, 0.98))])
    for knuckle, offset_m, thickness in zip(_KNUCKLES, (0.012, 0.002, -0.008, -0.018), (1, 1, 0.95, 0.87), strict=True):
        add_finger(knuckle, [scale * thickness * finger_radius_m for scale in (1.2, 1.03, 0.92, 0.82)])
        heel_m = 0.15 * joints[knuckle] + offset_m * thumb_side
        add_capsule(heel_m, 1.15 * palm_radius_m, joints[knuckle], 0.85 * palm_radius_m)
    webs_m = [joints[knuckle] + web_fraction * (joints[knuckle + 1] - joints[knuckle]) for knuckle in _KNUCKLES]
    for index in range(3):
        add_capsule(webs_m[index], 0.7 * finger_radius_m, webs_m[index + 1], 0.7 * finger_radius_m)
    add_capsule(joints[2], 1.1 * finger_radius_m, 0.85 * joints[5], finger_radius_m)
    add_capsule(joints[2], 1.2 * finger_radius_m, 0.45 * joints[9], palm_radius_m)

    # The wrist bends at random, and the forearm tends downward and away from the camera.
    bend = np.einsum("nij,nj->ni", rotations, rng.normal((0, -1, 0), (0.22, 0, 0.35), (count, 3)))
    toward_elbow = normalize_vectors(bend + rng.uniform(0, 0.7, (count, 1)) * (0, 0.8, 0.6))
    wrist_radius_m = palm_radius_m * rng.uniform(1.15, 1.5, count)
    sleeve_radius_m = np.where(rng.random(count) < 0.25, rng.uniform(0.026, 0.04, count), wrist_radius_m)
    sleeve_start_m = rng.uniform(0.02, 0.07, (count, 1)) * toward_elbow
    for side_m in (0.009 * thumb_side, -0.009 * thumb_side):
        add_capsule(side_m, wrist_radius_m, side_m + sleeve_start_m, wrist_radius_m)
        add_capsule(side_m + sleeve_start_m, sleeve_radius_m, side_m + 0.16 * toward_elbow, sleeve_radius_m + 0.007)
    ends = np.stack(capsules, axis=1).reshape(count, -1, 4)
    ends[..., :3] -= joints_m.mean(1, keepdims=True)
    # A few hands touch another surface, such as a face, of which the detector includes a part.
    clutter_radii_m = rng.uniform(0.015, 0.04, count) * (rng.random(count) < 0.05)
    clutter = np.column_stack([rng.normal((0, 0.02, 0.08), (0.05, 0.05, 0.015), (count, 3)), clutter_radii_m])
    ends = np.concatenate([ends, clutter[:, None], clutter[:, None]], axis=1)
    return ends.reshape(count, -1, 8).astype(np.float32), toward_elbow


def simulate_points(capsules: Floats, toward_elbow: Doubles, rng: np.random.Generator) -> Floats:
    """Return the centred points (N, 3) of one hand's `capsules` (C, 8). N is 0 if too few are measured."""
    depth_m = _add_sensor_errors(_render_capsules(capsules), rng)
    rows, columns = np.nonzero(depth_m < BACKGROUND_DEPTH_M / 2)
    x_m, y_m = ((indices - GRID_SIZE / 2) * CELL_SIZE_M for indices in (columns, rows))
    points_m = np.stack([x_m, y_m, depth_m[rows, columns]], axis=1, dtype=np.float32)
    points_m = points_m[np.square(points_m).sum(1) < rng.uniform(0.13, 0.16) ** 2]
    if rng.random() < 0.15:  # The detector's flood fill stops at an occlusion edge.
        points_m = points_m[points_m[:, 2] < rng.uniform(0.02, 0.06)]
    if rng.random() < 0.9:  # Otherwise the detector has not found the forearm's direction.
        direction = normalize_vectors(toward_elbow + rng.normal(0, 0.15, 3)).astype(np.float32)
        points_m = cut_forearm(points_m, direction, rng.uniform(0.05, 0.09))
    if rng.random() < 0.2:  # A data set's or a client's own sample, and not the detector's grid.
        points_m = rng.permutation(points_m)
    scale = rng.uniform(0.76, 1.2) * rng.normal(1, (0.04, 0.04, 0.12))
    hand = crop_hand((points_m * scale + (0, 0, _HAND_DISTANCE_M)).astype(np.float32))
    return hand.points_m if hand else points_m[:0]


@njit(cache=True, nogil=True)
def _render_capsules(capsules: Floats) -> Floats:
    depth_m = np.full((GRID_SIZE, GRID_SIZE), BACKGROUND_DEPTH_M, np.float32)
    for capsule in capsules:
        draw_capsule(depth_m, capsule)
    return depth_m


def _add_sensor_errors(depth_m: Floats, rng: np.random.Generator) -> Floats:
    """Apply a random mix of the errors of stereo, structured-light and time-of-flight cameras to a depth image."""
    image: cv2.typing.MatLike = depth_m
    if rng.random() < 0.15:  # Stereo matching fills the gaps between fingers.
        image = cv2.morphologyEx(image, cv2.MORPH_OPEN, _KERNEL)
    if rng.random() < 0.5:  # Ragged outlines.
        offsets = np.dstack([_sample_noise_field(rng), _sample_noise_field(rng)]) * np.float32(rng.uniform(0.1, 0.6))
        image = cv2.remap(image, _PIXEL_GRID + offsets, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    mask = (image < BACKGROUND_DEPTH_M / 2).astype(np.float32)
    blur_px = rng.uniform(0.4, 1.25)
    coverage = cv2.GaussianBlur(mask, (7, 7), blur_px)
    smoothed_m = cv2.GaussianBlur(image * mask, (7, 7), blur_px) / (coverage + 1e-6)
    # A threshold below 0.5 widens the outline, and one above narrows it.
    is_valid = coverage > rng.uniform(0.34, 0.68)
    if rng.random() < 0.3:  # Steep surfaces and occlusion edges have no reading.
        step_m = cv2.morphologyEx(smoothed_m, cv2.MORPH_GRADIENT, _KERNEL)
        is_valid &= (step_m < rng.uniform(0.012, 0.03)) | (coverage < 0.9)
    if rng.random() < 0.25:
        is_valid &= _sample_noise_field(rng) < rng.uniform(1.1, 2.2)
    noise_m = rng.uniform(0.0005, 0.003) * rng.choice((1, 1, 2))
    smoothed_m += noise_m * (_sample_noise_field(rng) + rng.random() * rng.standard_normal(mask.shape, np.float32))
    if rng.random() < 0.3:  # Pixels on the outline mix with the background.
        smoothed_m += np.maximum(0.85 - coverage, 0) * rng.random(mask.shape, np.float32) * rng.uniform(0, 0.07)
    return np.where(is_valid, smoothed_m, np.float32(BACKGROUND_DEPTH_M))


def _sample_noise_field(rng: np.random.Generator) -> Floats:
    """Return spatially correlated noise (GRID_SIZE, GRID_SIZE) with a standard deviation of about 0.9."""
    size = int(rng.integers(12, 36))
    noise = rng.standard_normal((size, size), np.float32)
    return np.asarray(cv2.resize(noise, (GRID_SIZE, GRID_SIZE), interpolation=cv2.INTER_CUBIC), np.float32)
