import numpy as np
import pytest


@pytest.fixture(scope="session")
def toy_shrec(tmp_path_factory):
    """The preprocessed SHREC'17 layout, holding blobs that cross the picture: swipe right (7) and swipe left (8)."""
    root, rng = tmp_path_factory.mktemp("shrec"), np.random.default_rng(0)
    (root / "SHREC2017").mkdir()
    for listing, subjects in ("train", (2, 3, 19)), ("test", (1,)):
        rows = [(g, 2, subject, trial, g, 2 * g, 48) for g in (7, 8) for subject in subjects for trial in (1, 2, 3, 4)]
        np.savetxt(root / "SHREC2017" / f"{listing}_gestures.txt", rows, fmt="%d")
        for gesture, _, subject, trial, *_ in rows:
            cloud = np.zeros((32, 256, 8), int)
            cloud[..., :3] = rng.normal((240, 320, 500), (35, 25, 8), (32, 256, 3))
            cloud[..., 1] += (np.sin(np.linspace(0, np.pi / 2, 32))[:, None] * (150 if gesture == 7 else -150)).astype(
                int
            )
            directory = root / f"Processed_SHREC2017/gesture_{gesture}/finger_2/subject_{subject}/essai_{trial}"
            directory.mkdir(parents=True)
            np.save(directory / "pts_label.npy", cloud)
    return root
